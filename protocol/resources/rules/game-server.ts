import { z } from "zod";
import { globError } from "../../game-paths.js";
import type {
  Artifact,
  DefaultedGameServerSpec,
  GameServer,
  GameServerPort,
  GameServerSpec,
  gameServerSchema,
  GameServerTemplate,
} from "../game-server.js";
import {
  DEFAULT_CAPACITY,
  defaultCountersAndLists,
  defaultGameServerSpec,
  gameContainerName,
} from "../game-server-defaults.js";
import { changedField, specMeaning } from "../identity.js";
import { DERIVED_KEYS, DEV_ADDRESS_ANNOTATION, nameError } from "../labels.js";
import { COUNTERS_MAX, LISTS_MAX, PORT_NAME_LENGTH_MAX } from "../limits.js";
import type { ObjectMeta } from "../metadata.js";
import { isSidecar } from "../pod-requests.js";
import type { Field } from "../problems.js";
import {
  checkHttpUrl,
  checkLabelsAndAnnotations,
  checkServerMetadata,
  checkSha256,
  checkUnique,
  type RuleContext,
} from "./common.js";
import { checkProbeAndHook } from "./game-probe.js";
import { checkPodSpec } from "./pod.js";

// Agones' clients and tests compare the wording and the order of the messages in this file.

const ipAddress = z.union([z.ipv4(), z.ipv6()]);

function isPicked({ portPolicy = "Dynamic" }: GameServerPort): boolean {
  return portPolicy === "Dynamic" || portPolicy === "Passthrough";
}

function checkPortNumbers(port: GameServerPort, at: Field): void {
  const { portPolicy = "Dynamic", containerPort, hostPort } = port;
  if (!containerPort && (portPolicy === "Dynamic" || portPolicy === "Static")) {
    at.child("containerPort").required(
      "ContainerPort must be defined for Dynamic and Static PortPolicies",
      "add the port that the game listens on, or use portPolicy: Passthrough",
    );
  }
  if (containerPort && portPolicy === "Passthrough") {
    at.child("containerPort").required(
      "ContainerPort cannot be specified with Passthrough PortPolicy",
      "remove containerPort, or use portPolicy: Dynamic",
    );
  }
  if (hostPort && isPicked(port)) {
    at.child("hostPort").forbidden(
      hostPort,
      "HostPort cannot be specified with a Dynamic or Passthrough PortPolicy",
      `remove hostPort: ${hostPort}, or use portPolicy: Static`,
    );
  }
  if (!hostPort && portPolicy === "Static") {
    at.child("hostPort").required(
      "HostPort must be defined for the Static PortPolicy",
      "add hostPort, or use portPolicy: Dynamic",
    );
  }
}

function checkStaticPortsDiffer(ports: GameServerPort[], at: Field): void {
  const taken = new Set<string>();
  ports.forEach(({ portPolicy, hostPort, protocol = "UDP" }, index) => {
    if (portPolicy !== "Static" || !hostPort || !at.child(index).isSound) return;
    const uses = ["TCP", "UDP"].filter((each) => protocol.includes(each)).map((each) => `${hostPort}/${each}`);
    if (uses.some((use) => taken.has(use)))
      at.child(index, "hostPort").duplicate(hostPort, "give each port its own number");
    uses.forEach((use) => taken.add(use));
  });
}

function checkContainersAndPorts(spec: GameServerSpec, at: Field): void {
  const { containers, initContainers = [] } = spec.template.spec;
  const pod = at.child("template", "spec");
  const game = gameContainerName(spec);
  const names = containers.map(({ name }) => name);
  const listeners = [...names, ...initContainers.filter(isSidecar).map(({ name }) => name)];
  const namesAreKnown = names.length > 0 && names.every((_, index) => pod.child("containers", index, "name").isSound);
  if (namesAreKnown && !names.includes(game)) {
    const remedy = `set container to one of ${names.join(", ")}`;
    if (!game)
      at.child("container").required(
        "Container is required when using multiple containers in the pod template",
        remedy,
      );
    at.child("container").invalid(game, `Could not find a container named ${game}`, remedy);
  }
  spec.ports?.forEach((port, index) => {
    const here = at.child("ports", index);
    if (port.name && port.name.length > PORT_NAME_LENGTH_MAX)
      here.child("name").tooLong(port.name, PORT_NAME_LENGTH_MAX);
    if (here.child("portPolicy").isSound) checkPortNumbers(port, here);
    const container = port.container || game;
    if (!namesAreKnown || !game || listeners.includes(container)) return;
    here
      .child("container")
      .invalid(
        container,
        "Container must be empty or the name of a container in the pod template",
        `use one of ${listeners.join(", ")}`,
      );
  });
  checkStaticPortsDiffer(spec.ports ?? [], at.child("ports"));
  checkPodSpec(spec.template.spec, pod);
}

/** A development server runs nothing, so only its address and its ports matter. */
function checkDevelopmentServer(address: string, { ports }: GameServerSpec, at: Field): void {
  if (!ipAddress.safeParse(address).success) {
    at.child("metadata", "annotations", DEV_ADDRESS_ANNOTATION).invalid(
      address,
      "must be a valid IP address",
      "write an address such as 192.0.2.7",
    );
  }
  ports?.forEach(({ hostPort, portPolicy }, index) => {
    const here = at.child("spec", "ports", index);
    if (!hostPort) here.child("hostPort").required(DEV_ADDRESS_ANNOTATION, "add the port that your game listens on");
    if (portPolicy !== "Static")
      here.child("portPolicy").required("PortPolicy must be Static", "use portPolicy: Static");
  });
}

export function checkCountersAndLists(spec: Pick<GameServerSpec, "counters" | "lists">, at: Field): void {
  const counters = Object.entries(spec.counters ?? {});
  if (counters.length > COUNTERS_MAX) at.child("counters").tooMany(counters.length, COUNTERS_MAX);
  for (const [key, { count = 0, capacity = DEFAULT_CAPACITY }] of counters) {
    const here = at.child("counters").entry(key);
    if (count > capacity && here.isSound)
      here
        .child("count")
        .invalid(count, `must not exceed the capacity of ${capacity}`, "lower count, or raise capacity");
  }
  const lists = Object.entries(spec.lists ?? {});
  if (lists.length > LISTS_MAX) at.child("lists").tooMany(lists.length, LISTS_MAX);
  for (const [key, { values = [], capacity = DEFAULT_CAPACITY }] of lists) {
    const here = at.child("lists").entry(key).child("values");
    if (values.length > capacity) here.tooMany(values.length, capacity);
    checkUnique(values, (index) => here.child(index), "list each value once");
  }
}

/** `at` is the GameServer, or the template of one. */
function checkServer({ metadata, spec }: GameServerTemplate, at: Field): void {
  const address = metadata?.annotations?.[DEV_ADDRESS_ANNOTATION];
  const here = at.child("spec");
  if (address) checkDevelopmentServer(address, spec, at);
  else checkContainersAndPorts(spec, here);
  checkLabelsAndAnnotations(spec.template.metadata, here.child("template", "metadata"));
  checkCountersAndLists(spec, here);
  checkProbeAndHook(spec, here);
  for (const [index, glob] of (spec.collect?.paths ?? []).entries()) {
    const problem = globError(glob);
    const remedy = 'give a glob inside the working folder, such as "dumps/*.dmp"';
    if (problem) here.child("collect", "paths", index).invalid(glob, `it ${problem}`, remedy);
  }
  if (spec.artifact) checkArtifact(spec.artifact, here.child("artifact"));
}

function checkArtifact({ url, sha256, secretRef }: Artifact, at: Field): void {
  if (url !== undefined) checkHttpUrl(url, at.child("url"));
  checkSha256(sha256, at.child("sha256"), 'paste what "stadion build push" prints, or sha256sum for the archive');
  if (!secretRef) return;
  const [{ name }, field] = [secretRef, at.child("secretRef", "name")];
  const problem = nameError(name);
  if (problem) field.invalid(name, problem, "give the name of a Secret in this namespace");
  else if (url === undefined) field.invalid(name, "a pushed build needs no Secret", "remove secretRef, or give url");
}

/** Checks the template of a Fleet or a set, and returns it as it is stored. */
export function admitTemplate(template: GameServerTemplate, at: Field): GameServerTemplate {
  checkServer(template, at);
  checkServerMetadata(template.metadata, at.child("metadata"));
  // These defaults alone are stored: a Go client would read a missing capacity as 0, and write that back.
  return { ...template, spec: { ...template.spec, ...defaultCountersAndLists(template.spec) } };
}

/** A writer need not repeat the port numbers that the host picked. */
function withPickedPorts(spec: DefaultedGameServerSpec, stored: DefaultedGameServerSpec): DefaultedGameServerSpec {
  const ports = spec.ports.map((port, index) => {
    const { hostPort, containerPort } = stored.ports[index] ?? {};
    if (!isPicked(port)) return port;
    return { hostPort, ...(port.portPolicy === "Passthrough" && { containerPort }), ...port };
  });
  return { ...spec, ports };
}

function withDerivedLabels(metadata: ObjectMeta, stored: ObjectMeta | undefined, at: Field): ObjectMeta {
  const labels = { ...metadata.labels };
  for (const key of DERIVED_KEYS) {
    const value = stored?.labels?.[key];
    if (key in labels && labels[key] !== value)
      at.warn(`the label ${key} is derived from the server's set, and was not changed`);
    if (value === undefined) delete labels[key];
    else labels[key] = value;
  }
  return metadata.labels || Object.keys(labels).length > 0 ? { ...metadata, labels } : metadata;
}

const USE_A_FLEET =
  "use a Fleet of one (replicas: 1), which replaces its server when the template changes; or delete this GameServer and create it again";

export function admitGameServer(
  server: z.infer<typeof gameServerSchema>,
  { at, previous }: RuleContext<GameServer>,
): GameServer {
  const metadata = withDerivedLabels(server.metadata, previous?.metadata, at);
  const spec = defaultGameServerSpec(server.spec);
  if (!previous) {
    checkServer(server, at);
    return { ...server, metadata, spec };
  }
  const stored = defaultGameServerSpec(previous.spec);
  const change = changedField(specMeaning(stored), specMeaning(withPickedPorts(spec, stored)), at.child("spec"));
  if (at.child("spec").isSound)
    change?.forbidden(undefined, "a GameServer's spec cannot be changed; use a Fleet of one", USE_A_FLEET);
  const address = metadata.annotations?.[DEV_ADDRESS_ANNOTATION];
  if (address !== previous.metadata.annotations?.[DEV_ADDRESS_ANNOTATION]) {
    at.child("metadata", "annotations", DEV_ADDRESS_ANNOTATION).forbidden(
      address,
      "a development server's address cannot be changed",
      "delete this GameServer and create it again",
    );
  }
  return { ...server, metadata, spec: stored };
}
