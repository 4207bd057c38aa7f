/** What a Pod template needs from the cluster, and what of it a runtime cannot honour. */

import type { GameServerSpec } from "./resources/game-server.js";
import type { Container, PodSpec } from "./resources/pod.js";

export type SourceKind = "Secret" | "ConfigMap";

export interface SourceReference {
  kind: SourceKind;
  name: string;
  /** True if every use of it is optional. */
  optional: boolean;
}

export interface UnhonouredField {
  /** From the server's spec. */
  path: (string | number)[];
  field: string;
  /** Goes on from the field's name. */
  message: string;
}

const VOLUME_KINDS = ["name", "secret", "configMap", "emptyDir", "hostPath"];
const UNUSED_CONTAINER_FIELDS = ["livenessProbe", "readinessProbe", "startupProbe", "securityContext"];

/** In the order in which they start. */
export function everyContainer({ containers, initContainers = [] }: PodSpec): Container[] {
  return [...initContainers, ...containers];
}

/** Every Secret and ConfigMap that the template names, each once. A host that runs it may read these and no others. */
export function sourcesOf(pod: PodSpec): SourceReference[] {
  const { volumes = [], imagePullSecrets = [] } = pod;
  const sources = new Map<string, SourceReference>();
  const add = (kind: SourceKind, { name, optional = false }: { name?: string; optional?: boolean } = {}): void => {
    const key = `${kind}/${name}`;
    if (name) sources.set(key, { kind, name, optional: optional && sources.get(key)?.optional !== false });
  };
  for (const { env = [], envFrom = [] } of everyContainer(pod)) {
    for (const { valueFrom } of env) {
      add("Secret", valueFrom?.secretKeyRef);
      add("ConfigMap", valueFrom?.configMapKeyRef);
    }
    for (const { secretRef, configMapRef } of envFrom) {
      add("Secret", secretRef);
      add("ConfigMap", configMapRef);
    }
  }
  for (const { secret, configMap } of volumes) {
    add("Secret", { name: secret?.secretName, optional: secret?.optional });
    add("ConfigMap", configMap);
  }
  // As in Kubernetes, a pull is tried without one that is missing.
  for (const { name } of imagePullSecrets) add("Secret", { name, optional: true });
  return [...sources.values()];
}

type Report = (path: UnhonouredField["path"], message: string) => void;

function keysInUse(object: object | undefined): string[] {
  return Object.entries(object ?? {}).flatMap(([key, value]) => (value === undefined || value === null ? [] : [key]));
}

function eachContainer(pod: PodSpec, report: Report, check: (container: Container, report: Report) => void): void {
  for (const list of ["initContainers", "containers"] as const) {
    pod[list]?.forEach((container, index) =>
      check(container, (path, message) => report(["template", "spec", list, index, ...path], message)),
    );
  }
}

function collect(check: (report: Report) => void): UnhonouredField[] {
  const found: UnhonouredField[] = [];
  check((path, message) => {
    const field = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`)).join("");
    found.push({ path, field: `spec${field}`, message });
  });
  return found;
}

/** What this runtime cannot honour, though another can. */
export function runtimeLimitations(
  { template: { spec: pod }, artifact, ports = [] }: GameServerSpec,
  runtime: string,
): UnhonouredField[] {
  return collect((report) => {
    if (runtime === "container" && artifact) report(["artifact"], "is not used by the container runtime");
    ports.forEach(({ portPolicy }, index) => {
      if (runtime === "container" && portPolicy === "None")
        report(["ports", index, "portPolicy"], "is None, so the container runtime does not publish the port");
    });
    if (runtime !== "process") return;
    eachContainer(pod, report, ({ resources, volumeMounts = [] }, here) => {
      if (resources?.limits?.cpu !== undefined)
        here(["resources", "limits", "cpu"], "is not enforced by the process runtime");
      volumeMounts.forEach(({ name, mountPath, readOnly }, index) => {
        const volume = pod.volumes?.find((each) => each.name === name);
        if (readOnly && !volume?.secret && !volume?.configMap) {
          here(["volumeMounts", index, "readOnly"], "is not enforced by the process runtime");
        }
        if (volume?.hostPath?.path === mountPath) return;
        const where = `it is at .${mountPath.replace(/^\/?/, "/")} in the game's folder, and is rewritten in command, args and env`;
        here(["volumeMounts", index, "mountPath"], `is not an absolute path under the process runtime: ${where}`);
      });
    });
  });
}

/** All that would change how the server runs on Kubernetes, and does not under this runtime. */
export function unhonouredFields(spec: GameServerSpec, runtime: string): UnhonouredField[] {
  const pod = spec.template.spec;
  const everywhere = collect((report) => {
    pod.volumes?.forEach((volume, index) => {
      for (const kind of keysInUse(volume).filter((key) => !VOLUME_KINDS.includes(key))) {
        report(["template", "spec", "volumes", index, kind], "is not supported, so the volume is an empty folder");
      }
      for (const key of keysInUse(volume.emptyDir).filter((key) => key !== "sizeLimit"))
        report(["template", "spec", "volumes", index, "emptyDir", key], "is ignored");
    });
    if (keysInUse(pod).includes("securityContext")) report(["template", "spec", "securityContext"], "is ignored");
    eachContainer(pod, report, (container, here) => {
      for (const key of keysInUse(container)) if (UNUSED_CONTAINER_FIELDS.includes(key)) here([key], "is ignored");
      container.volumeMounts?.forEach((mount, index) => {
        if (keysInUse(mount).includes("subPathExpr")) here(["volumeMounts", index, "subPathExpr"], "is ignored");
      });
      for (const hook of ["postStart", "preStop"] as const) {
        for (const kind of keysInUse(container.lifecycle?.[hook]).filter((key) => key !== "exec" && key !== "sleep")) {
          here(["lifecycle", hook, kind], "is not run: use exec");
        }
      }
    });
  });
  return [...runtimeLimitations(spec, runtime), ...everywhere];
}
