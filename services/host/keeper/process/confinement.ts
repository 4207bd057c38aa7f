/** Decides how each process of a server is kept apart from the host and from other servers. */
import { existsSync, readFileSync, realpathSync, statSync, writeFileSync, chmodSync } from "node:fs";
import path from "node:path";
import { CAPABILITIES, capabilityNames, securityOf } from "../../../../protocol/resources/pod-users.js";
import type { ConfinePlan, FileSystemPlan, Identity, PlannedMount } from "../confine/plan.js";
import type { PodContext } from "../launcher.js";
import { HostLayout } from "../layout.js";
import { isWithin } from "../pod/inside.js";
import { makeFixedFolder, memoryFolderOf, volumesFolderOf, type Mount } from "../pod/volumes.js";
import { IS_ROOT, type ServerUsers } from "./server-users.js";
import { stageOf, temporaryFolderOf, type WorkingFolder } from "./working-folder.js";

export type Confinement = Omit<ConfinePlan, "argv" | "env" | "cwd">;

const ACCOUNT_FILES = ["/etc/passwd", "/etc/group"];
const CGROUP_FILES = "/sys/fs/cgroup";
const STICKY = 0o1000;
const OTHERS_MAY_WRITE = 0o002;

const ownCopyOf = ({ folder }: PodContext, file: string): string => path.join(folder, "accounts", path.basename(file));

/** Many programs ask for their user's name, and fail if it has none. */
export function writeAccounts(context: PodContext, users: ServerUsers, home: string): void {
  const identities = users.all().flatMap((user) => user ?? []);
  const entries = [
    new Map(identities.map(({ uid, gid }) => [uid, `${gid}::${home}:/bin/sh`])),
    new Map(identities.flatMap(({ gid, groups }) => [gid, ...groups].map((id) => [id, ""] as const))),
  ];
  for (const [index, file] of ACCOUNT_FILES.entries()) {
    if (!existsSync(file)) continue;
    const lines = readFileSync(file, "utf8").trimEnd().split("\n");
    for (const [id, rest] of entries[index] ?? [])
      if (!lines.some((line) => line.split(":")[2] === String(id))) lines.push(`stadion-${id}:x:${id}:${rest}`);
    makeFixedFolder(path.dirname(ownCopyOf(context, file)));
    writeFileSync(ownCopyOf(context, file), `${lines.join("\n")}\n`);
    chmodSync(ownCopyOf(context, file), 0o644);
  }
}

/** The outermost folder above this one that the user may not pass through. */
function closedAbove(folder: string, user: Identity): string | undefined {
  const above = path.dirname(folder);
  if (above === "/") return undefined;
  if (!existsSync(above)) return closedAbove(above, user);
  const stats = statSync(above);
  const { mode, uid, gid } = stats;
  const mayPass = mode & (uid === user.uid ? 0o100 : [user.gid, ...user.groups].includes(gid) ? 0o010 : 0o001);
  return closedAbove(above, user) ?? (mayPass || !stats.isDirectory() ? undefined : above);
}

/** Whose files in a lasting volume are to be this user's. Nothing of root's ever is. */
function ownership(
  mount: Mount,
  user: Identity | undefined,
  users: ServerUsers,
): Pick<PlannedMount, "storedAs" | "needsStoredAs"> {
  const { hostPath, persistentVolumeClaim: claim } = mount.volume;
  if (!user?.uid || !(hostPath ?? claim)) return {};
  const stats = statSync(mount.root);
  const storedAs = claim && stats.uid !== 0 ? { uid: stats.uid, gid: stats.gid } : users.storage;
  const isTheirs = stats.uid === storedAs.uid;
  if (storedAs.uid === user.uid || (!isTheirs && user.uid !== users.id)) return {};
  // Without the map, what one server wrote to a folder that is open to all would be closed to the next.
  const isOpen = stats.isDirectory() && (stats.mode & (OTHERS_MAY_WRITE | STICKY)) === OTHERS_MAY_WRITE;
  return { storedAs, needsStoredAs: !mount.readOnly && (isTheirs || isOpen) };
}

function fileSystemOf(context: PodContext, work: WorkingFolder, users: ServerUsers, user?: Identity): FileSystemPlan {
  const { folder, host, inputs, placement } = context;
  const layout = new HostLayout(path.dirname(path.dirname(folder)));
  const isRoot = !user?.uid;
  const claims = host.claims ?? [];
  const mayName = claims.filter(({ namespace }) => !namespace || namespace === placement.server.namespace);
  const ofOthers = claims.filter((claim) => !mayName.some((own) => isWithin(own.path, claim.path)));
  const ownVolumes = [volumesFolderOf(folder), memoryFolderOf(folder)];
  const hasOwnTemporary = !isRoot && (host.hasServerUsers || user.uid === users.id);
  return {
    folder,
    stage: stageOf(folder),
    hidden: isRoot
      ? ownVolumes
      : [layout.games, layout.artifacts, ...ofOthers.map((claim) => claim.path), ...ownVolumes],
    closed: user?.uid ? (closedAbove(realpathSync(folder), user) ?? closedAbove(folder, user)) : undefined,
    closedToMounts: work.mounts.flatMap(
      (mount) => (!isRoot && work.isAtMountPath(mount) && closedAbove(mount.mountPath, user)) || [],
    ),
    readOnly: [
      ...(isRoot && inputs.artifactDir ? [layout.artifacts] : []),
      // They are root's, which stops any game but one that is root or has its capabilities.
      ...(host.cgroups && existsSync(CGROUP_FILES) ? [CGROUP_FILES] : []),
    ],
    replaced: ACCOUNT_FILES.map((target) => ({ source: ownCopyOf(context, target), target })).filter(({ source }) =>
      existsSync(source),
    ),
    temporary: hasOwnTemporary ? { folder: temporaryFolderOf(folder), gameUid: users.storage.uid } : undefined,
    mounts: work.mounts.map((mount) => ({
      root: mount.root,
      subPath: mount.subPath,
      mountPath: mount.mountPath,
      readOnly: mount.readOnly,
      followsHost: mount.followsHost,
      staged: work.placeOf(mount),
      isAtMountPath: work.isAtMountPath(mount),
      isHostPath: mount.volume.hostPath !== undefined,
      ...ownership(mount, user, users),
    })),
    readOnlyRoot: work.container.securityContext?.readOnlyRootFilesystem === true,
  };
}

/** What only a mount namespace could have put right. */
function checkWithoutNamespace(context: PodContext, work: WorkingFolder, users: ServerUsers, user: Identity): void {
  for (const mount of work.mounts) {
    const { storedAs, needsStoredAs } = ownership(mount, user, users);
    if (!needsStoredAs) continue;
    const remedy = `set securityContext.runAsUser to ${storedAs?.uid}, or give the agent CAP_SYS_ADMIN`;
    throw new Error(`without a mount namespace, the files in ${mount.root} cannot be the game's own: ${remedy}`);
  }
  const closed = closedAbove(context.folder, user);
  if (closed && work.mounts.length > 0)
    throw new Error(`the game's user may not enter ${closed} to reach its volumes: run \`chmod o+x ${closed}\``);
}

/** Undefined if a plain child of the keeper will do, or is all that this host can make. */
export function confinementOf(
  context: PodContext,
  work: WorkingFolder,
  users: ServerUsers,
  { beside, cgroups }: Pick<Confinement, "beside" | "cgroups">,
): Confinement | undefined {
  const [{ abilities }, { container }] = [context.host, work];
  const user = users.of(container);
  if (abilities && user?.uid && !work.hasNamespace) checkWithoutNamespace(context, work, users, user);
  if (!abilities?.confines) return cgroups && { user, cgroups };
  const { capabilities, allowPrivilegeEscalation, readOnlyRootFilesystem } = securityOf(
    context.placement.spec.template.spec,
    container,
  );
  const numbers = (names?: string[]): number[] => capabilityNames(names).map((name) => CAPABILITIES.indexOf(name));
  const added = numbers(capabilities?.add);
  const dropped = numbers(capabilities?.drop).filter((capability) => !added.includes(capability));
  const needsNamespace =
    user ?? cgroups ?? (work.mounts.length > 0 || readOnlyRootFilesystem || context.inputs.artifactDir);
  const confinement: Confinement = {
    user,
    cgroups,
    // A template chooses what lies at /etc, so a setuid program such as `su` would believe anything.
    noNewPrivileges: Boolean(user?.uid) || allowPrivilegeEscalation === false || (!IS_ROOT && dropped.length > 0),
    dropped: IS_ROOT && dropped.length > 0 ? dropped : undefined,
    added: user?.uid ? added : undefined,
  };
  if (work.hasNamespace && needsNamespace) {
    confinement.beside = beside;
    try {
      confinement.fileSystem = fileSystemOf(context, work, users, user);
    } catch (error) {
      if (!beside) throw error;
    }
  }
  return Object.values(confinement).some(Boolean) ? confinement : undefined;
}
