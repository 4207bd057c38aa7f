import { createHash } from "node:crypto";
import { chmodSync, chownSync, closeSync, existsSync, mkdirSync, statSync, writeFileSync, type Stats } from "node:fs";
import path from "node:path";
import { messageOf } from "../../../../protocol/errors.js";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import type { Container, Volume } from "../../../../protocol/resources/index.js";
import { projectionsOf } from "../../../../protocol/resources/pod-sources.js";
import type { PodContext } from "../launcher.js";
import { environmentOf, expand, portVariables, type EnvironmentContext } from "./environment.js";
import { inside, openInside } from "./inside.js";
import { projectedFiles } from "./projected-files.js";

export interface Mount {
  volume: Volume;
  /** The volume on the host, the path inside it, and the two together. */
  root: string;
  subPath: string;
  source: string;
  /** Where the container expects it: absolute, with no slash at its end. */
  mountPath: string;
  readOnly: boolean;
  followsHost: boolean;
}

type VolumeContext = EnvironmentContext & Pick<PodContext, "folder">;

export interface VolumeOwners {
  /** Of what lasts as long as the server. Absent: it is open to every user that can reach it. */
  user?: GameUser;
  /** Of a hostPath or a claim that does not exist yet. */
  lasting?: GameUser;
  /** Shares the server's own volumes. */
  fsGroup?: number;
}

const OPEN_TO_ALL = 0o777;
const KEEPS_GROUP = 0o2000;
const GROUP_MAY_READ = 0o040;

const HOST_PATH_TYPES: Record<string, (stats: Stats) => boolean> = {
  Directory: (stats) => stats.isDirectory(),
  File: (stats) => stats.isFile(),
  Socket: (stats) => stats.isSocket(),
  CharDevice: (stats) => stats.isCharacterDevice(),
  BlockDevice: (stats) => stats.isBlockDevice(),
};

/** Makes the folder and any above it. They belong to the user if one is given, and are open to all otherwise. */
export function makeFolder(folder: string, user: GameUser | undefined): void {
  if (existsSync(folder)) return;
  makeFolder(path.dirname(folder), user);
  mkdirSync(folder);
  chmodSync(folder, user ? 0o755 : OPEN_TO_ALL);
  if (user) chownSync(folder, user.uid, user.gid);
}

/** Makes a folder of the keeper's, in which a game can replace nothing. */
export function makeFixedFolder(folder: string): string {
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o755);
  return folder;
}

export const volumesFolderOf = (serverFolder: string): string => path.join(serverFolder, "volumes");

/** Holds the server's volumes that are in memory. Most servers have none. */
export function memoryFolderOf(serverFolder: string): string {
  return `/dev/shm/stadion-${createHash("sha256").update(serverFolder).digest("hex").slice(0, 32)}`;
}

function claimFolder({ host, placement: { server } }: VolumeContext, claimName: string): string {
  const named = host.claims?.filter(({ name }) => name === claimName) ?? [];
  const offered = named.find(({ namespace }) => namespace === server.namespace) ?? named.find((one) => !one.namespace);
  if (offered) return offered.path;
  if (host.claimsFolder) return inside(path.join(host.claimsFolder, server.namespace), claimName, "claimName");
  throw new Error(`this host does not offer the claim "${claimName}": start its agent with --claim ${claimName}=PATH`);
}

export function folderOf(context: VolumeContext, volume: Volume): string {
  const { hostPath, persistentVolumeClaim: claim, emptyDir } = volume;
  if (hostPath) return hostPath.path;
  if (claim) return claimFolder(context, claim.claimName ?? "");
  const above = emptyDir?.medium === "Memory" ? memoryFolderOf(context.folder) : volumesFolderOf(context.folder);
  return inside(above, volume.name, "a volume's name");
}

function checkHostPath({ path: hostPath, type = "" }: NonNullable<Volume["hostPath"]>, user?: GameUser): void {
  if (existsSync(hostPath)) {
    const kind = type.replace(/OrCreate$/, "");
    if (!Object.hasOwn(HOST_PATH_TYPES, kind) || HOST_PATH_TYPES[kind]?.(statSync(hostPath))) return;
    throw new Error(`the hostPath ${hostPath} is not a ${kind} on this host: correct its path or its type`);
  }
  if (type !== "" && type !== "DirectoryOrCreate" && type !== "FileOrCreate") {
    throw new Error(
      `the hostPath ${hostPath} does not exist on this host: create it, or use the type DirectoryOrCreate`,
    );
  }
  if (type === "FileOrCreate") writeFileSync(hostPath, "");
  else mkdirSync(hostPath, { recursive: true });
  if (user) chownSync(hostPath, user.uid, user.gid);
}

/** A claim is offered for games to write to. Only the folder itself changes, and only if root has left it as its own. */
function prepareClaim(context: VolumeContext, folder: string, readOnly: boolean, owner?: GameUser): void {
  if (!existsSync(folder)) {
    // The agent made those that it was given. One that has gone since may be a disk that is no longer mounted.
    if (context.host.claims?.some((claim) => claim.path === folder))
      throw new Error(`the claim's folder ${folder} has gone from this host: bring it back`);
    mkdirSync(folder, { recursive: true });
    // An image's user is not known.
    if (context.host.abilities?.runtime === "container") chmodSync(folder, OPEN_TO_ALL);
  }
  if (owner && !readOnly && statSync(folder).uid === 0) chownSync(folder, owner.uid, owner.gid);
}

function fillVolume(context: VolumeContext, volume: Volume, folder: string, { user, fsGroup }: VolumeOwners): void {
  // A container agent that is not root cannot give files away, and leaves them open to the container instead.
  const group = process.getuid?.() === 0 ? fsGroup : undefined;
  const give = (file: string, mode: number): void => {
    if (user ?? group !== undefined) chownSync(file, user?.uid ?? -1, group ?? user?.gid ?? -1);
    chmodSync(file, mode);
  };
  const readable = fsGroup === undefined ? 0 : group === undefined ? 0o044 : GROUP_MAY_READ;
  mkdirSync(folder);
  // Its containers may be different users.
  give(folder, OPEN_TO_ALL | (group === undefined ? 0 : KEEPS_GROUP));
  for (const { path: name, content, mode } of projectedFiles(context, volume)) {
    const file = inside(folder, name, "an item's path");
    makeFolder(path.dirname(file), user);
    writeFileSync(file, content);
    give(file, mode | readable);
  }
}

/** Before any of the server's programs runs. Its folder, and that in memory, keep other users out. */
export function createVolumes(context: VolumeContext, owners: VolumeOwners = {}): void {
  const { volumes = [], containers, initContainers = [] } = context.placement.spec.template.spec;
  const mounts = [...initContainers, ...containers].flatMap(({ volumeMounts = [] }) => volumeMounts);
  makeFixedFolder(volumesFolderOf(context.folder));
  if (volumes.some(({ emptyDir }) => emptyDir?.medium === "Memory"))
    mkdirSync(memoryFolderOf(context.folder), { mode: 0o700 });
  for (const volume of volumes) {
    const { hostPath, persistentVolumeClaim: claim } = volume;
    const folder = folderOf(context, volume);
    const isWritten = !claim?.readOnly && mounts.some(({ name, readOnly }) => name === volume.name && !readOnly);
    if (hostPath) checkHostPath(hostPath, owners.lasting);
    else if (claim) prepareClaim(context, folder, !isWritten, owners.lasting);
    else fillVolume(context, volume, folder, owners);
  }
}

/** No message quotes the result, which may come from a Secret. */
function expandSubPath(context: VolumeContext, container: Container, expression: string): string {
  const numbers = context.placement.ports.map(({ port }) => port);
  const environment = environmentOf(context, container, { fixed: portVariables(context, container, numbers) });
  for (const [, name] of expression.matchAll(/\$\$|\$\(([^)]*)\)/g)) {
    if (name !== undefined && !environment.get(name))
      throw new Error(`subPathExpr "${expression}" needs the variable ${name}: give it a value under env`);
  }
  const subPath = expand(expression, environment);
  if (!subPath.startsWith("/") && !subPath.split("/").includes("..")) return subPath;
  throw new Error(`subPathExpr "${expression}" leads out of its volume: it must give a relative path without ".."`);
}

/** Outer mounts come before those inside them. */
export function mountsOf(context: VolumeContext, container: Container): Mount[] {
  const mounts = (container.volumeMounts ?? []).map((mount): Mount => {
    const { name, mountPath, subPathExpr } = mount;
    const volume = context.placement.spec.template.spec.volumes?.find((each) => each.name === name);
    if (!volume) throw new Error(`the container "${container.name}" mounts "${name}": add a volume of that name`);
    const root = path.resolve(folderOf(context, volume));
    const subPath = subPathExpr ? expandSubPath(context, container, subPathExpr) : (mount.subPath ?? "");
    return {
      volume,
      root,
      subPath,
      source: path.resolve(inside(root, subPath, "subPath")),
      mountPath: path.posix.resolve("/", mountPath),
      readOnly: Boolean(mount.readOnly || volume.persistentVolumeClaim?.readOnly || projectionsOf(volume).length > 0),
      followsHost: mount.mountPropagation === "HostToContainer",
    };
  });
  return mounts.sort((left, right) => left.mountPath.length - right.mountPath.length);
}

/** As in Kubernetes, one that does not exist when its container starts is made as a folder. */
export function createSubPath({ root, subPath, mountPath }: Mount, owner?: GameUser): void {
  try {
    if (subPath) closeSync(openInside(root, subPath, "folder", owner));
  } catch (error) {
    throw new Error(`cannot mount a volume at ${mountPath}: ${messageOf(error)}`, { cause: error });
  }
}
