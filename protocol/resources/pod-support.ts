/**
 * What a host makes of each field of a server's template. A field that bears on where a game runs, who it runs as,
 * whether it is healthy or what becomes of its files is honoured or refused. Only the others may be ignored.
 */
import { z } from "zod";
import type { GameServerSpec } from "./game-server.js";
import { requirementProblem } from "./host-matching.js";
import type { HttpGet, Probe } from "./pod-probes.js";
import type { NodeRequirement } from "./pod-scheduling.js";
import { everyContainer } from "./pod-sources.js";
import type { Container } from "./pod.js";
import { probeProblem, targetProblem } from "./probe-targets.js";
import { parseQuantity } from "./quantities.js";

/** What a verdict may depend on. It travels in heartbeats, so that pools foresee refusals: only add optional fields. */
export const hostAbilitiesSchema = z.object({ runtime: z.string().max(253) });
export type HostAbilities = z.infer<typeof hostAbilitiesSchema>;

/** A manifest does not say which host will run it, so `validate` and the API judge it for each of these. */
export const KINDS_OF_HOST: { name: string; abilities: HostAbilities }[] = [
  { name: "the process runtime", abilities: { runtime: "process" } },
  { name: "the container runtime", abilities: { runtime: "container" } },
];

export interface Shortfall {
  /** `ignored` is harmless. `limited` runs, and the server's status says what it lacks. `refused` does not run. */
  verdict: "ignored" | "limited" | "refused";
  /** For `refused`, the cause and the remedy. For the others, it goes on from the field's name. */
  message: string;
}
export type Verdict = Shortfall | { verdict: "honoured" };

export interface FieldContext {
  host: HostAbilities;
  spec: GameServerSpec;
  /** The object that has the field. */
  parent: Record<string, unknown>;
  /** For the fields of a container. */
  container?: Container;
}

/** It is not asked about a field that is null, "", or an empty list or object. */
export type FieldRule = Verdict | ((value: never, context: FieldContext) => Verdict);

const HONOURED: Verdict = { verdict: "honoured" };
const limited = (message: string): Verdict => ({ verdict: "limited", message });
const refused = (cause: string, remedy: string): Verdict => ({ verdict: "refused", message: `${cause}; ${remedy}` });
const ignored = (why?: string): Verdict => ({
  verdict: "ignored",
  message: `is kept, but has no effect${why ? `: ${why}` : " outside Kubernetes"}`,
});

const each = (fields: string, rule: FieldRule, above = ""): Record<string, FieldRule> =>
  Object.fromEntries(fields.split(" ").map((field) => [above + field, rule]));

/** For a field of which one value asks for nothing. */
const unless =
  (harmless: unknown, verdict: Verdict): FieldRule =>
  (value: unknown) =>
    value === harmless ? HONOURED : verdict;

const under =
  (runtime: string, verdict: Verdict): FieldRule =>
  (value: unknown, { host }) =>
    host.runtime === runtime && value !== false ? verdict : HONOURED;

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution";
const SPREAD = "use scheduling: Distributed, or a fleet for each zone";
const NO_DEVICES = refused("hosts do not hand out devices", "remove it, and choose hosts by their labels");
const NO_RESTARTS = refused("only sidecars are restarted", "make it an init container with restartPolicy: Always");

const otherResource: FieldRule = (amount: string) => (parseQuantity(amount) ? NO_DEVICES : HONOURED);

const CPU_LIMIT = under("process", limited("is not enforced by the process runtime"));

const podLimit =
  (rule: FieldRule): FieldRule =>
  (value: never, context) => {
    const verdict = typeof rule === "function" ? rule(value, context) : rule;
    const isShared = verdict === HONOURED && everyContainer(context.spec.template.spec).length > 1;
    return isShared ? limited("bounds each container, and not their sum") : verdict;
  };

function nodeTerm(row: string): Record<string, FieldRule> {
  const rule = (isOfField: boolean) => (requirement: NodeRequirement) => {
    const problem = requirementProblem(requirement, isOfField);
    return problem ? refused(...problem) : HONOURED;
  };
  return { [`${row}.matchExpressions[]`]: rule(false), [`${row}.matchFields[]`]: rule(true) };
}

const PLACEMENT: Record<string, FieldRule> = {
  ...each("nodeSelector nodeName os", HONOURED, "pod."),
  ...nodeTerm(`pod.affinity.nodeAffinity.${REQUIRED}.nodeSelectorTerms[]`),
  ...nodeTerm(`pod.affinity.nodeAffinity.${PREFERRED}[].preference`),
  [`pod.affinity.nodeAffinity.${PREFERRED}[].weight`]: HONOURED,
  ...each(
    `podAffinity.${REQUIRED} podAntiAffinity.${REQUIRED}`,
    refused("servers are not placed by their neighbours", `remove it, and ${SPREAD}`),
    "pod.affinity.",
  ),
  ...each(
    `podAffinity.${PREFERRED} podAntiAffinity.${PREFERRED}`,
    ignored("it is only a wish, and spec.scheduling packs or spreads servers"),
    "pod.affinity.",
  ),
  "pod.topologySpreadConstraints[]": ({ whenUnsatisfiable }: { whenUnsatisfiable?: string }) =>
    whenUnsatisfiable === "ScheduleAnyway"
      ? ignored("it is only a wish, and spec.scheduling packs or spreads servers")
      : refused("no skew is enforced", `remove it, and ${SPREAD}`),
  "pod.tolerations": ignored("hosts have no taints"),
  ...each("priority priorityClassName preemptionPolicy", ignored("no server is ever preempted"), "pod."),
  "pod.schedulerName": unless("default-scheduler", refused("there is no other scheduler", "remove it")),
  "pod.schedulingGates": refused("nothing could lift a gate", "remove it, and scale the fleet up when it may start"),
  "pod.runtimeClassName": refused("a host has one runtime", "remove it, and choose hosts by their labels"),
  "pod.overhead": refused("it is not counted", "add it to resources.requests"),
  ...each("pod.resourceClaims pod.resources.claims container.resources.claims", NO_DEVICES),
  ...each("requests.cpu requests.memory limits.memory limits.ephemeral-storage", HONOURED, "container.resources."),
  "container.resources.requests.ephemeral-storage": HONOURED,
  "container.resources.limits.cpu": CPU_LIMIT,
  ...each("requests.cpu requests.memory", HONOURED, "pod.resources."),
  "pod.resources.limits.memory": podLimit(HONOURED),
  "pod.resources.limits.cpu": podLimit(CPU_LIMIT),
  ...each("requests.* limits.*", refused("a whole Pod can ask only for cpu and memory", "remove it"), "pod.resources."),
  ...each("requests.* limits.*", otherResource, "container.resources."),
  "container.ports[]": ({ hostPort }: { hostPort?: number }) =>
    hostPort
      ? refused("a container's own hostPort is not reserved", "list it under the server's ports, as Static")
      : HONOURED,
};

const USERS: Record<string, FieldRule> = {
  ...each("pod.securityContext container.securityContext", limited("is ignored")),
  "pod.hostUsers": unless(true, refused("a server gets no user namespace of its own", "remove it")),
  ...each("serviceAccount serviceAccountName automountServiceAccountToken", ignored(), "pod."),
};

const STOP_SIGNALS = ["SIGTERM", "SIGINT", "SIGQUIT", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGABRT", "SIGKILL"];

const probe: FieldRule = (value: Probe, { container, spec }) => {
  const problem = container && probeProblem(value, container, spec);
  if (problem) return refused(...problem);
  return value.terminationGracePeriodSeconds ? limited("uses the Pod's grace period, and not its own") : HONOURED;
};

const httpHook: FieldRule = (target: HttpGet, { container, spec }) => {
  const problem = container && targetProblem(target, container, spec);
  return problem ? refused(...problem) : HONOURED;
};

const HEALTH: Record<string, FieldRule> = {
  ...each("livenessProbe startupProbe", probe, "container."),
  ...each(
    "container.readinessProbe pod.readinessGates",
    ignored("as on Agones, a server is Ready when its game says so"),
  ),
  "pod.activeDeadlineSeconds": refused("it is not counted", "set the server's lifetime instead"),
  "pod.restartPolicy": unless("Never", ignored("a game that exits ends its server")),
  "container.restartPolicy": (policy: string, { spec, container }) => {
    const isInit = spec.template.spec.initContainers?.some((other) => other === container);
    return policy === "Never" || (isInit && policy === "Always") ? HONOURED : NO_RESTARTS;
  },
  "container.restartPolicyRules": NO_RESTARTS,
  "pod.terminationGracePeriodSeconds": HONOURED,
  ...each("postStart.exec postStart.sleep preStop.exec preStop.sleep", HONOURED, "container.lifecycle."),
  ...each("postStart.httpGet preStop.httpGet", httpHook, "container.lifecycle."),
  ...each(
    "postStart.tcpSocket preStop.tcpSocket",
    refused("Kubernetes runs no such hook either", "use exec or httpGet"),
    "container.lifecycle.",
  ),
  "container.lifecycle.stopSignal": (signal: string) =>
    STOP_SIGNALS.includes(signal)
      ? HONOURED
      : refused("that signal is not sent", `use one of ${STOP_SIGNALS.join(", ")}`),
};

const FILES: Record<string, FieldRule> = {
  ...each("name secret configMap hostPath emptyDir.sizeLimit", HONOURED, "pod.volumes[]."),
  "pod.volumes[].emptyDir.medium": limited("is ignored"),
  "pod.volumes[].*": limited("is not supported, so the volume is an empty folder"),
  ...each("name subPath", HONOURED, "container.volumeMounts[]."),
  "container.volumeMounts[].mountPath": (mountPath: string, { host, spec, parent }) => {
    const volume = spec.template.spec.volumes?.find(({ name }) => name === parent.name);
    if (host.runtime !== "process" || volume?.hostPath?.path === mountPath) return HONOURED;
    const where = `it is at .${mountPath.replace(/^\/?/, "/")} in the game's folder, and is rewritten in command, args and env`;
    return limited(`is not an absolute path under the process runtime: ${where}`);
  },
  "container.volumeMounts[].readOnly": (readOnly: boolean, { host, spec, parent }) => {
    const volume = spec.template.spec.volumes?.find(({ name }) => name === parent.name);
    const isKept = !readOnly || host.runtime !== "process" || volume?.secret || volume?.configMap;
    return isKept ? HONOURED : limited("is not enforced by the process runtime");
  },
  ...each("subPathExpr mountPropagation recursiveReadOnly", limited("is ignored"), "container.volumeMounts[]."),
  "container.volumeDevices": NO_DEVICES,
};

const OTHERS: Record<string, FieldRule> = {
  ...each("name image imagePullPolicy command args workingDir env envFrom", HONOURED, "container."),
  "pod.imagePullSecrets": HONOURED,
  "server.artifact": under("container", limited("is not used by the container runtime")),
  "server.ports[].portPolicy": (policy: string, { host }) =>
    host.runtime === "container" && policy === "None"
      ? limited("is None, so the container runtime does not publish the port")
      : HONOURED,
  ...each(
    "hostNetwork hostPID hostIPC shareProcessNamespace",
    under("container", limited("is not applied by the container runtime")),
    "pod.",
  ),
  "pod.ephemeralContainers": refused("a template cannot have them", "remove it"),
  ...each("dnsPolicy dnsConfig hostAliases enableServiceLinks", ignored(), "pod."),
  ...each("hostname hostnameOverride subdomain setHostnameAsFQDN", ignored(), "pod."),
  ...each("stdin stdinOnce tty terminationMessagePath terminationMessagePolicy resizePolicy", ignored(), "container."),
};

/**
 * By the field's place in a `server`'s spec, its `pod`, or any `container`. `[]` is each item of a list, and `*` any
 * field that has no row of its own. A row covers what lies below it, unless that has rows too.
 */
export const POD_SUPPORT: Record<string, FieldRule> = { ...PLACEMENT, ...USERS, ...HEALTH, ...FILES, ...OTHERS };
