import { everyContainer } from "../pod-sources.js";
import { getOwn } from "../json.js";
import type { Container, EnvVar, PodSpec } from "../pod.js";
import type { Volume } from "../pod-volumes.js";
import type { Field } from "../problems.js";
import { parseQuantity, type Quantity } from "../quantities.js";
import { checkUniqueNames, checkDnsLabel, checkExactlyOne, checkLabels, checkUnique } from "./common.js";

const amount = (quantity: Quantity): number => parseQuantity(quantity) ?? 0;

function checkResources({ limits = {}, requests = {} }: NonNullable<Container["resources"]>, at: Field): void {
  const checkNotNegative = (quantity: Quantity, field: Field): void => {
    if (amount(quantity) < 0) field.invalid(quantity, "must be greater than or equal to 0", "remove the minus sign");
  };
  for (const [name, limit] of Object.entries(limits)) checkNotNegative(limit, at.child("limits").entry(name));
  for (const [name, request] of Object.entries(requests)) {
    checkNotNegative(request, at.child("requests").entry(name));
    const limit = getOwn(limits, name);
    if (limit === undefined || amount(request) <= amount(limit)) continue;
    const detail = `must be less than or equal to ${name} limit of ${limit}`;
    at.child("requests").unnamedEntry(name).invalid(request, detail, "lower the request, or raise the limit");
  }
}

/** No operating system can pass this character to a program. */
function checkNoNul(text: string | undefined, at: Field): void {
  if (text?.includes("\0")) at.secret().invalid(text, "must not contain a NUL character", "remove it, or use base64");
}

const FIELD_PATH =
  /^(metadata\.(name|namespace|uid|(labels|annotations)\['[^']+'\])|spec\.(nodeName|serviceAccountName)|status\.(host|pod)IPs?)$/;

function checkEnvVar({ name, value, valueFrom }: EnvVar, at: Field): void {
  if (!/^[ -<>-~]+$/.test(name)) {
    const field = name.includes("=") ? at.child("name").secret() : at.child("name");
    field.invalid(name, "must be printable ASCII without '='", "write the name here, and the value under value");
  }
  checkNoNul(value, at.child("value"));
  if (!valueFrom) return;
  const fieldPath = valueFrom.fieldRef?.fieldPath;
  if (fieldPath !== undefined && !FIELD_PATH.test(fieldPath)) {
    const remedy = "use a path such as metadata.name, metadata.labels['key'], spec.nodeName or status.hostIP";
    at.child("valueFrom", "fieldRef", "fieldPath").invalid(
      fieldPath,
      "is not a field that a variable can hold",
      remedy,
    );
  }
  if (value) at.child("valueFrom").forbidden(undefined, "may not be given together with value", "keep one of them");
  const sources = ["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef"];
  checkExactlyOne(valueFrom, sources, at.child("valueFrom"));
}

function checkContainer(container: Container, at: Field): void {
  checkDnsLabel(container.name, at.child("name"));
  if (!container.image && !container.command?.length && at.child("command").isSound) {
    at.child("image").required(
      "a container needs an image or a command",
      "add image, or command for the process runtime",
    );
  }
  for (const part of ["command", "args"] as const) {
    container[part]?.forEach((word, index) => checkNoNul(word, at.child(part, index)));
  }
  checkNoNul(container.workingDir, at.child("workingDir"));
  container.env?.forEach((variable, index) => checkEnvVar(variable, at.child("env", index)));
  container.envFrom?.forEach((from, index) =>
    checkExactlyOne(from, ["configMapRef", "secretRef"], at.child("envFrom", index)),
  );
  checkResources(container.resources ?? {}, at.child("resources"));
}

function checkStaysInside(path: string | undefined, at: Field): void {
  if (!path?.startsWith("/") && !path?.split("/").includes("..")) return;
  at.invalid(path, "must be a relative path without '..'", "name a place inside the volume");
}

function checkVolumes(volumes: Volume[], at: Field): void {
  volumes.forEach((volume, index) => {
    checkDnsLabel(volume.name, at.child(index, "name"));
    for (const kind of ["secret", "configMap"] as const) {
      volume[kind]?.items?.forEach(({ path }, item) =>
        checkStaysInside(path, at.child(index, kind, "items", item, "path")),
      );
    }
    const hostPath = volume.hostPath?.path;
    if (hostPath?.startsWith("/") === false) {
      at.child(index, "hostPath", "path").invalid(hostPath, "must be an absolute path", "start it with /");
    }
  });
  checkUniqueNames(volumes, at, "give each volume its own name");
}

function checkMounts({ volumeMounts = [] }: Container, volumes: Volume[], at: Field): void {
  volumeMounts.forEach(({ name, subPath }, index) => {
    checkStaysInside(subPath, at.child("volumeMounts", index, "subPath"));
    if (volumes.some((volume) => volume.name === name)) return;
    at.child("volumeMounts", index, "name").invalid(name, "must name a volume", "add it to the template's volumes");
  });
}

export function checkPodSpec(pod: PodSpec, at: Field): void {
  const { containers, initContainers = [], nodeSelector, volumes = [] } = pod;
  if (containers.length === 0) at.child("containers").required("", "add a container for the game");
  const all = everyContainer(pod);
  const fieldOf = (index: number): Field =>
    index < initContainers.length
      ? at.child("initContainers", index)
      : at.child("containers", index - initContainers.length);
  all.forEach((container, index) => checkContainer(container, fieldOf(index)));
  const names = all.map(({ name }) => name);
  checkUnique(names, (index) => fieldOf(index).child("name"), "give each container its own name");
  checkVolumes(volumes, at.child("volumes"));
  all.forEach((container, index) => checkMounts(container, volumes, fieldOf(index)));
  checkLabels(nodeSelector, at.child("nodeSelector"));
}
