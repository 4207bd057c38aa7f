/** Builds what one process sees: the host's files, without other servers', and with its volumes where it wants them. */
import { existsSync, fstatSync, realpathSync } from "node:fs";
import path from "node:path";
import { messageOf } from "../../../../protocol/errors.js";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import { isWithin, openInside, pathOfOpen } from "../pod/inside.js";
import { cover, provideMountPoint } from "./mount-points.js";
import type { FileSystemPlan, PlannedMount } from "./plan.js";
import { replaceTemporaryFolder } from "./temporary-folder.js";
import {
  attach,
  copyTree,
  enterMountNamespace,
  makeReadOnly,
  makeWritable,
  stopFollowingHost,
  swapOwners,
} from "./trees.js";

/** As in a container whose root is read-only. */
const ALWAYS_WRITABLE = ["/proc", "/dev/shm"];

const isFolder = (tree: number): boolean => fstatSync(tree).isDirectory();

function mounting<Result>({ mountPath }: PlannedMount, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new Error(`cannot mount a volume at ${mountPath}: ${messageOf(error)}`, { cause: error });
  }
}

function openVolume(mount: PlannedMount, user: GameUser | undefined): number {
  const tree = copyTree(openInside(mount.root, mount.subPath));
  if (!mount.followsHost) stopFollowingHost(tree);
  try {
    if (mount.storedAs && user) swapOwners(tree, mount.storedAs, user);
  } catch (error) {
    const problem = `the file system of ${mount.root} cannot show its files as the game's own (${messageOf(error)})`;
    const remedy = `move it to ext4, XFS or Btrfs, or set securityContext.runAsUser to ${mount.storedAs?.uid}`;
    if (mount.needsStoredAs) throw new Error(`${problem}: ${remedy}`, { cause: error });
  }
  return tree;
}

/** Covers the folders, and shows the server's own again if it lay in one. */
function hide(folders: string[], own: string): void {
  const [real, tree] = [realpathSync(own), copyTree(own)];
  for (const folder of folders) if (existsSync(folder)) cover(folder);
  for (const place of new Set([real, own])) {
    if (existsSync(place)) continue;
    provideMountPoint(place, true);
    attach(place === real ? tree : copyTree(real), place);
  }
}

export function buildFileSystem(plan: FileSystemPlan, user: GameUser | undefined): void {
  const { folder, mounts } = plan;
  const trees = new Map<PlannedMount, number>();
  const open = (mount: PlannedMount): void => mounting(mount, () => void trees.set(mount, openVolume(mount, user)));
  const each = (some: PlannedMount[], work: (mount: PlannedMount, tree: number) => void): void =>
    some.forEach((mount) => mounting(mount, () => work(mount, trees.get(mount) ?? -1)));
  const outerOf = (inner: PlannedMount): PlannedMount | undefined =>
    mounts.slice(0, mounts.indexOf(inner)).findLast(({ staged }) => isWithin(inner.staged, staged));
  /** As in Kubernetes, a mount inside a volume leaves an empty file or folder in that volume. */
  const placeIn = (outer: PlannedMount, inner: PlannedMount, tree: number): number =>
    openInside(
      pathOfOpen(trees.get(outer) ?? -1),
      path.relative(outer.staged, inner.staged),
      isFolder(tree) ? "folder" : "file",
    );

  enterMountNamespace();
  for (const place of plan.readOnly) {
    attach(copyTree(place), place);
    makeReadOnly(place);
  }
  mounts.filter(({ isHostPath }) => !isHostPath).forEach(open);
  hide(
    plan.hidden.filter((place) => !isWithin(place, folder)),
    folder,
  );
  for (const place of plan.hidden) if (isWithin(place, folder) && existsSync(place)) cover(place);
  mounts.filter(({ isHostPath }) => isHostPath).forEach(open);
  const closed = [plan.closed ?? [], plan.closedToMounts ?? []].flat();
  if (closed.length > 0) hide([...new Set(closed)], folder);
  for (const { source, target } of plan.replaced) attach(copyTree(source), target);
  if (plan.temporary) replaceTemporaryFolder(plan.temporary, folder);

  cover(plan.stage);
  each(mounts, (mount, tree) => {
    const outer = outerOf(mount);
    if (outer) return void placeIn(outer, mount, tree);
    provideMountPoint(mount.staged, isFolder(tree));
    if (mount.isAtMountPath) provideMountPoint(mount.mountPath, isFolder(tree));
  });

  // Only now, since all that has to be created exists. The volumes are not attached yet, and so stay as they are.
  if (plan.readOnlyRoot) {
    makeReadOnly("/");
    for (const place of ALWAYS_WRITABLE) if (existsSync(place)) makeWritable(place);
  }
  each(mounts, (mount, tree) => {
    const outer = outerOf(mount);
    if (mount.readOnly) makeReadOnly(tree);
    attach(tree, outer ? placeIn(outer, mount, tree) : mount.staged);
  });
  const outermost = mounts.filter((mount) => mount.isAtMountPath && !outerOf(mount));
  each(outermost, ({ staged, mountPath }) => {
    const own = isWithin(folder, mountPath) ? copyTree(folder) : undefined;
    attach(copyTree(staged), mountPath);
    if (own !== undefined) attach(own, folder);
  });
}
