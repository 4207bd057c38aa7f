/**
 * What a host makes of each field of a server's template. A field that bears on where a game runs, who it runs as,
 * whether it is healthy or what becomes of its files is honoured or refused. Only the others may be ignored.
 */
import { CPU_NOT_LIMITED } from "../words.js";
import {
  each,
  HONOURED,
  ignored,
  limited,
  NO_DEVICES,
  refused,
  under,
  unless,
  type FieldRule,
  type HostAbilities,
} from "./field-rules.js";
import { FILES } from "./pod-support-files.js";
import { USERS } from "./pod-support-users.js";
import { requirementProblem } from "./host-matching.js";
import type { HttpGet, Probe } from "./pod-probes.js";
import type { NodeRequirement } from "./pod-scheduling.js";
import { everyContainer } from "./pod-sources.js";
import { probeProblem, targetProblem } from "./probe-targets.js";
import { parseQuantity } from "./quantities.js";

export { type FieldContext, type FieldRule, type HostAbilities, type Shortfall } from "./field-rules.js";

/** A manifest does not say which host will run it, so `validate` and the API judge it for each of these. */
export const KINDS_OF_HOST: { name: string; abilities: HostAbilities }[] = [
  { name: "the process runtime", abilities: { runtime: "process", confines: "files", cgroups: 2 } },
  {
    name: "the process runtime",
    abilities: { runtime: "process", confines: "privileges", cgroups: 2, onlyUser: { uid: -1, groups: [] } },
  },
  { name: "the container runtime", abilities: { runtime: "container" } },
];

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution";
const SPREAD = "use scheduling: Distributed, or a fleet for each zone";
const NO_RESTARTS = refused("only sidecars are restarted", "make it an init container with restartPolicy: Always");

const otherResource: FieldRule = (amount: string) => (parseQuantity(amount) ? NO_DEVICES : HONOURED);

const CPU_LIMIT: FieldRule = (_value: never, { host }) =>
  host.runtime === "process" && !host.cgroups ? limited(CPU_NOT_LIMITED) : HONOURED;

const MEMORY_BYTES_MIN = 64 * 1024;
const MEMORY_UNITS = 'write a unit such as Mi, since a bare number is bytes and "m" is thousandths of a byte';
/** 512m for 512Mi is a common slip. */
const isTiny = (amount: string): boolean => {
  const bytes = parseQuantity(amount) ?? 0;
  return bytes > 0 && bytes < MEMORY_BYTES_MIN;
};
const MEMORY_LIMIT: FieldRule = (amount: string) =>
  isTiny(amount) ? refused(`no program can start in ${amount} bytes`, MEMORY_UNITS) : HONOURED;
const MEMORY_REQUEST: FieldRule = (amount: string) =>
  isTiny(amount) ? limited(`is ${amount}, which reserves next to nothing: ${MEMORY_UNITS}`) : HONOURED;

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
    ignored("it is only a preference, and spec.scheduling packs or spreads servers"),
    "pod.affinity.",
  ),
  "pod.topologySpreadConstraints[]": ({ whenUnsatisfiable }: { whenUnsatisfiable?: string }) =>
    whenUnsatisfiable === "ScheduleAnyway"
      ? ignored("it is only a preference, and spec.scheduling packs or spreads servers")
      : refused("no skew is enforced", `remove it, and ${SPREAD}`),
  "pod.tolerations": ignored("hosts have no taints"),
  ...each("priority priorityClassName preemptionPolicy", ignored("no server is ever preempted"), "pod."),
  "pod.schedulerName": unless("default-scheduler", refused("there is no other scheduler", "remove it")),
  "pod.workloadRef": refused("servers are placed one by one, never as a group", "remove it"),
  "pod.schedulingGates": refused("nothing could lift a gate", "remove it, and scale the fleet up when it may start"),
  "pod.runtimeClassName": refused("a host has one runtime", "remove it, and choose hosts by their labels"),
  "pod.overhead": refused("it is not counted", "add it to resources.requests"),
  ...each("pod.resourceClaims pod.resources.claims container.resources.claims", NO_DEVICES),
  ...each("requests.cpu limits.ephemeral-storage", HONOURED, "container.resources."),
  "container.resources.limits.memory": MEMORY_LIMIT,
  ...each("container.resources.requests.memory pod.resources.requests.memory", MEMORY_REQUEST),
  "container.resources.requests.ephemeral-storage": HONOURED,
  "container.resources.limits.cpu": CPU_LIMIT,
  "pod.resources.requests.cpu": HONOURED,
  "pod.resources.limits.memory": podLimit(MEMORY_LIMIT),
  "pod.resources.limits.cpu": podLimit(CPU_LIMIT),
  ...each("requests.* limits.*", refused("a whole Pod can ask only for cpu and memory", "remove it"), "pod.resources."),
  ...each("requests.* limits.*", otherResource, "container.resources."),
  "container.ports[]": ({ hostPort }: { hostPort?: number }) =>
    hostPort
      ? refused("a container's own hostPort is not reserved", "list it under the server's ports, as Static")
      : HONOURED,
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

const OTHERS: Record<string, FieldRule> = {
  ...each("name image imagePullPolicy command args workingDir env envFrom stdin", HONOURED, "container."),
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
  ...each("stdinOnce tty terminationMessagePath terminationMessagePolicy resizePolicy", ignored(), "container."),
};

/**
 * By the field's place in a `server`'s spec, its `pod`, or any `container`. `[]` is each item of a list, and `*` any
 * field that has no row of its own. A row covers what lies below it, unless that has rows too.
 */
export const POD_SUPPORT: Record<string, FieldRule> = { ...PLACEMENT, ...USERS, ...HEALTH, ...FILES, ...OTHERS };
