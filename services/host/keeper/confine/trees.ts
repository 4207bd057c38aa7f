/** Linux's mount calls. A tree is the descriptor of a mount, with those below it, that is not attached anywhere yet. */
import { closeSync, openSync, writeFileSync, type Stats } from "node:fs";
import { constants } from "node:os";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import { isRunning, type ProcessIdentity } from "../../../lib/system/processes.js";
import { addressOf, libc, words64 } from "./libc.js";

/** A path, or the descriptor of an open file or a tree. */
export type Place = string | number;

const AT = { cwd: -100, noFollow: 0x100, noAutomount: 0x800, emptyPath: 0x1000, recursive: 0x8000 };
const OPEN_TREE_CLONE = 1;
const O_CLOEXEC = 0x80000;
const MOVE = { fromDescriptor: 0x4, followTarget: 0x10, toDescriptor: 0x40 };
const FSCONFIG = { setString: 1, create: 6 };
const FS_CLOEXEC = 1;
const ATTRIBUTE = { readOnly: 0x1, noSetuid: 0x2, noDevices: 0x4, idMap: 0x100000 };
const PROPAGATION = { private: 1 << 18, slave: 1 << 19 };
const CLONE = { folders: 0x200, newMounts: 0x20000, newUsers: 0x10000000 };
const ID_COUNT = 2 ** 32 - 1;
const STACK_BYTES = 65_536;

const at = (place: Place): [number, string] => (typeof place === "number" ? [place, ""] : [AT.cwd, place]);

interface Change {
  set?: number;
  clear?: number;
  propagation?: number;
  users?: number;
}

function change(place: Place, { set = 0, clear = 0, propagation = 0, users = 0 }: Change, isRecursive = true): void {
  const attributes = words64(set, clear, propagation, users);
  libc.mountSetattr(...at(place), AT.emptyPath | (isRecursive ? AT.recursive : 0), attributes, attributes.length);
}

/** From here on this thread's mounts are its own. The host's later mounts and unmounts still reach it. */
export function enterMountNamespace(): void {
  libc.unshare(CLONE.newMounts);
  change("/", { propagation: PROPAGATION.slave });
}

/** False if that process has ended. */
export function joinMountNamespace(other: ProcessIdentity): boolean {
  try {
    const namespace = openSync(`/proc/${other.pid}/ns/mnt`, "r");
    if (!isRunning(other)) return false;
    // Node's other threads share this one's root and working folder, and Linux lets only a lone owner change them.
    libc.unshare(CLONE.folders);
    libc.setns(namespace, CLONE.newMounts);
    return true;
  } catch {
    return false;
  }
}

export const makeReadOnly = (place: Place): void => change(place, { set: ATTRIBUTE.readOnly });
export const makeWritable = (place: Place): void => change(place, { clear: ATTRIBUTE.readOnly }, false);
export const stopFollowingHost = (tree: number): void => change(tree, { propagation: PROPAGATION.private });

export function copyTree(place: Place): number {
  return libc.openTree(...at(place), OPEN_TREE_CLONE | O_CLOEXEC | AT.recursive | AT.emptyPath);
}

export function copyEntry(folder: number, name: string): number {
  return libc.openTree(folder, name, OPEN_TREE_CLONE | O_CLOEXEC | AT.recursive | AT.noFollow | AT.noAutomount);
}

export function attach(tree: number, target: Place): void {
  const how = typeof target === "number" ? MOVE.toDescriptor : MOVE.followTarget;
  libc.moveMount(tree, "", ...at(target), MOVE.fromDescriptor | how);
}

/** An empty file system in memory. */
export function emptyTree({ mode, uid, gid }: Pick<Stats, "mode" | "uid" | "gid">): number {
  const context = libc.fsopen("tmpfs", FS_CLOEXEC);
  for (const [key, value] of Object.entries({ mode: (mode & 0o7777).toString(8), uid, gid }))
    libc.fsconfig(context, FSCONFIG.setString, key, String(value), 0);
  libc.fsconfig(context, FSCONFIG.create, null, null, 0);
  return libc.fsmount(context, FS_CLOEXEC, ATTRIBUTE.noSetuid | ATTRIBUTE.noDevices);
}

/** Every other id stays itself: a file whose owner had no place in the map could not be written at all. */
function swapped(one: number, other: number): string {
  const [low, high] = [Math.min(one, other), Math.max(one, other)];
  if (low === high) return `0 0 ${ID_COUNT}\n`;
  const ranges = [
    [0, 0, low],
    [low, high, 1],
    [low + 1, low + 1, high - low - 1],
    [high, low, 1],
    [high + 1, high + 1, ID_COUNT - high - 1],
  ];
  return ranges.flatMap((range) => (range[2] ? `${range.join(" ")}\n` : [])).join("");
}

/** Linux takes a map of ids only as a user namespace, and makes one only with a process in it, which here just waits. */
function idMap(one: GameUser, other: GameUser): number {
  const stack = Buffer.alloc(STACK_BYTES);
  const flags = CLONE.newUsers | constants.signals.SIGCHLD;
  const pid = libc.clone(addressOf("pause"), stack.subarray(STACK_BYTES / 2), flags, null);
  try {
    writeFileSync(`/proc/${pid}/uid_map`, swapped(one.uid, other.uid));
    writeFileSync(`/proc/${pid}/gid_map`, swapped(one.gid, other.gid));
    return openSync(`/proc/${pid}/ns/user`, "r");
  } finally {
    process.kill(pid, "SIGKILL");
    libc.waitpid(pid, null, 0);
  }
}

/** Through this tree, each of the two users owns what the other owns on the disk. No file is changed. */
export function swapOwners(tree: number, one: GameUser, other: GameUser): void {
  const users = idMap(one, other);
  try {
    change(tree, { set: ATTRIBUTE.idMap, users });
  } catch {
    // It may be only a mount further down whose file system cannot.
    change(tree, { set: ATTRIBUTE.idMap, users }, false);
  } finally {
    closeSync(users);
  }
}
