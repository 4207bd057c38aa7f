/** The rows of pod-support.ts for who a game runs as. */
import {
  below,
  each,
  HONOURED,
  ignored,
  limited,
  refused,
  unless,
  type FieldContext,
  type FieldRule,
  type Verdict,
} from "./field-rules.js";
import type { SecurityProfile } from "./pod-security.js";
import { everyContainer } from "./pod-sources.js";
import { CAPABILITIES, capabilityNames, HARMLESS_CAPABILITIES, securityOf, SERVER_IDS } from "./pod-users.js";

const ID_MAX = 2 ** 31 - 1;
const USE_CONTAINERS = "remove it, or use the container runtime";
const NOT_ROOT = "an agent that is not root";
const NEEDS_LINUX = refused("the host cannot limit a game's privileges", "remove it, or use a Linux host");

export const needsNamespace = (remedy: string): Verdict =>
  refused(
    "the host cannot give a game a mount namespace",
    `${remedy}, or run the agent as root on Linux 5.12 or newer, with CAP_SYS_ADMIN`,
    NOT_ROOT,
  );

const forProcesses =
  <Value>(rule: (value: Value, context: FieldContext) => Verdict): FieldRule =>
  (value: Value, context) =>
    context.host.runtime === "process" ? rule(value, context) : HONOURED;

function checkId(id: number, { host }: FieldContext): Verdict | undefined {
  if (id < 0 || id > ID_MAX) return refused(`${id} is no id`, `give a number from 0 to ${ID_MAX}`);
  if (host.runtime !== "process") return HONOURED;
  if (id < SERVER_IDS.first || id > SERVER_IDS.last) return undefined;
  return refused(`${id} may be another server's own`, `give one outside ${SERVER_IDS.first} to ${SERVER_IDS.last}`);
}

const onlyAs = (what: string): Verdict =>
  refused(`games there have only the agent's own ${what}`, "remove it, or run the agent as root", NOT_ROOT);

function runAsUser(uid: number, context: FieldContext): Verdict {
  const { host, spec, container } = context;
  const settled = checkId(uid, context);
  if (settled) return settled;
  if (uid === 0 && !host.gamesAreRoot)
    return refused("root on the host would reach the agent and every other game", USE_CONTAINERS);
  if (host.onlyUser) return host.onlyUser.uid === uid ? HONOURED : onlyAs("user");
  return host.confines || !container || everyContainer(spec.template.spec).length === 1 ? HONOURED : NEEDS_LINUX;
}

function runAsGroup(gid: number, context: FieldContext): Verdict {
  const { onlyUser } = context.host;
  return checkId(gid, context) ?? (!onlyUser || onlyUser.groups[0] === gid ? HONOURED : onlyAs("group"));
}

function extraGroup(gid: number, context: FieldContext): Verdict {
  const { onlyUser, confines } = context.host;
  const settled = checkId(gid, context);
  if (settled) return settled;
  if (onlyUser) return onlyUser.groups.includes(gid) ? HONOURED : onlyAs("groups");
  return confines ? HONOURED : NEEDS_LINUX;
}

function runAsNonRoot(_value: boolean, { spec: { template }, container }: FieldContext): Verdict {
  const all = (container ? [container] : everyContainer(template.spec)).map((one) => securityOf(template.spec, one));
  const clashes = all.some((security) => security.runAsNonRoot && security.runAsUser === 0);
  return clashes ? refused("runAsUser is 0, which is root", "remove one of the two") : HONOURED;
}

function isRoot({ host, spec, container }: FieldContext): boolean {
  const { runAsUser: uid, runAsNonRoot: mustNot } = container ? securityOf(spec.template.spec, container) : {};
  return host.gamesAreRoot === true && (uid === undefined ? !mustNot : uid === 0);
}

function unknownCapability(names: string[]): Verdict | undefined {
  const isKnown = names.every((name) => CAPABILITIES.includes(name));
  return isKnown ? undefined : refused("it names no capability of Linux", "write names such as NET_RAW, or ALL");
}

function addCapabilities(written: string[], context: FieldContext): Verdict {
  const [names, { host }] = [capabilityNames(written), context];
  if (isRoot(context)) return unknownCapability(names) ?? HONOURED;
  if (!names.every((name) => HARMLESS_CAPABILITIES.includes(name)))
    return refused(`a process on the host may have only ${HARMLESS_CAPABILITIES.join(" and ")}`, USE_CONTAINERS);
  if (host.onlyUser) return onlyAs("capabilities");
  return host.confines ? HONOURED : NEEDS_LINUX;
}

function profile({ type }: SecurityProfile, { host }: FieldContext): Verdict {
  if (type !== "RuntimeDefault" && type !== "Unconfined")
    return refused("hosts keep no profiles", "use RuntimeDefault or Unconfined");
  const isEmpty = host.runtime === "process" && type === "RuntimeDefault";
  return isEmpty ? limited("is RuntimeDefault, and the process runtime's default forbids nothing") : HONOURED;
}

const SHARED: Record<string, FieldRule> = {
  runAsUser,
  runAsGroup,
  runAsNonRoot,
  ...each("seccompProfile appArmorProfile", profile),
  seLinuxOptions: refused("hosts set no SELinux labels", "remove it"),
  windowsOptions: ignored("no host runs Windows"),
};

const OF_POD: Record<string, FieldRule> = {
  ...SHARED,
  ...each("fsGroup supplementalGroups[]", extraGroup),
  ...each("fsGroupChangePolicy seLinuxChangePolicy", ignored("no volume is changed file by file")),
  supplementalGroupsPolicy: (policy: string, { host }) =>
    policy === "Strict" && host.runtime === "container"
      ? refused("the engine adds the image's groups", "remove it")
      : HONOURED,
  sysctls: refused("hosts do not set them", "remove it, and set them on the host"),
};

const OF_CONTAINER: Record<string, FieldRule> = {
  ...SHARED,
  allowPrivilegeEscalation: forProcesses((isAllowed: boolean, context) => {
    const { confines, onlyUser } = context.host;
    if (!isAllowed) return confines ? HONOURED : NEEDS_LINUX;
    if (onlyUser || !confines || isRoot(context)) return HONOURED;
    return refused("a setuid program would take a game out of its own user", USE_CONTAINERS);
  }),
  privileged: forProcesses((isAsked: boolean, context) =>
    !isAsked || isRoot(context) ? HONOURED : refused("a game on the host is not root", USE_CONTAINERS),
  ),
  readOnlyRootFilesystem: forProcesses((isAsked: boolean, { host }) =>
    !isAsked || host.confines === "files" ? HONOURED : needsNamespace("remove it"),
  ),
  procMount: (mount: string, { host }) =>
    mount === "Default" || host.runtime === "process" ? HONOURED : refused("the engine masks /proc", "remove it"),
  "capabilities.add": forProcesses(addCapabilities),
  "capabilities.drop": forProcesses(
    (names: string[], { host }) =>
      unknownCapability(capabilityNames(names)) ?? (host.confines ? HONOURED : NEEDS_LINUX),
  ),
};

export const USERS: Record<string, FieldRule> = {
  ...below("pod.securityContext.", OF_POD),
  ...below("container.securityContext.", OF_CONTAINER),
  "pod.hostUsers": unless(true, refused("a server gets no user namespace of its own", "remove it")),
  ...each("serviceAccount serviceAccountName automountServiceAccountToken", ignored(), "pod."),
};
