/** The rows of pod-support.ts for what becomes of a game's files. */
import {
  below,
  each,
  HONOURED,
  limited,
  NO_DEVICES,
  refused,
  type FieldContext,
  type FieldRule,
  type Verdict,
} from "./field-rules.js";
import { nameError } from "./labels.js";
import { projectionsOf } from "./pod-sources.js";
import { needsNamespace } from "./pod-support-users.js";
import type { Volume } from "./pod-volumes.js";

export const ANY_CLAIM = "*";

const USE_A_CLAIM = "mount it on the hosts, offer it with --claim, and use a persistentVolumeClaim";

const hasOwnFiles = ({ host }: FieldContext): boolean => host.runtime !== "process" || host.confines === "files";

function volumeOf({ spec, parent }: FieldContext): Volume | undefined {
  return spec.template.spec.volumes?.find(({ name }) => name === parent.name);
}

function claim({ claimName = "" }: NonNullable<Volume["persistentVolumeClaim"]>, { host }: FieldContext): Verdict {
  const problem = nameError(claimName);
  if (problem) return refused(`its claimName ${problem}`, "correct it");
  if (host.claims?.some((offered) => offered === claimName || offered === ANY_CLAIM)) return HONOURED;
  const remedy = `start an agent with --claim ${claimName}=PATH`;
  return refused(
    `the host does not offer the claim "${claimName}" to this namespace`,
    remedy,
    "a host without that --claim",
  );
}

function readOnly(isAsked: boolean, context: FieldContext): Verdict {
  return !isAsked || hasOwnFiles(context) ? HONOURED : needsNamespace("remove it");
}

const OF_VOLUME: Record<string, FieldRule> = {
  ...each("name secret configMap downwardAPI hostPath emptyDir.sizeLimit", HONOURED),
  "emptyDir.medium": (medium: string, { host }) =>
    medium === "Memory" && (host.runtime !== "process" || host.confines)
      ? HONOURED
      : refused("only Memory is offered, and only on Linux", "remove it"),
  persistentVolumeClaim: claim,
  "persistentVolumeClaim.readOnly": readOnly,
  ...each("defaultMode sources[].secret sources[].configMap sources[].downwardAPI", HONOURED, "projected."),
  "projected.sources[].*": refused("only Kubernetes issues it", "remove it, or put what the game needs in a Secret"),
  ephemeral: refused("hosts make no disks", "use an emptyDir, which also lasts as long as the server"),
  ...each("image gitRepo", refused("hosts do not fetch it", "fill an emptyDir in an init container")),
  "*": refused("hosts do not mount this kind of volume", USE_A_CLAIM),
};

const OF_MOUNT: Record<string, FieldRule> = {
  ...each("name subPath", HONOURED),
  subPathExpr: (_expression: string, { parent }) =>
    parent.subPath ? refused("subPath is given too", "keep one of them") : HONOURED,
  mountPath: (mountPath: string, context) => {
    if (hasOwnFiles(context) || volumeOf(context)?.hostPath?.path === mountPath) return HONOURED;
    const where = `it is at .${mountPath.replace(/^\/?/, "/")} in the game's folder, and is rewritten in command, args and env`;
    return limited(`is not an absolute path under the process runtime without root: ${where}`);
  },
  // Such a volume is the server's own copy, so a write to it changes nothing that anybody else has.
  readOnly: (isAsked: boolean, context) => {
    const volume = volumeOf(context);
    return volume && projectionsOf(volume).length > 0 ? HONOURED : readOnly(isAsked, context);
  },
  recursiveReadOnly: (mode: string, { host }) =>
    mode === "Enabled" && host.runtime === "container"
      ? refused("not every engine can do that", "use IfPossible")
      : HONOURED,
  mountPropagation: (mode: string) =>
    mode === "None" || mode === "HostToContainer"
      ? HONOURED
      : refused("a game's mounts never reach the host", "use None or HostToContainer"),
};

export const FILES: Record<string, FieldRule> = {
  ...below("pod.volumes[].", OF_VOLUME),
  ...below("container.volumeMounts[].", OF_MOUNT),
  "container.volumeDevices": NO_DEVICES,
};
