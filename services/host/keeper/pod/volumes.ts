import { chmodSync, chownSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import type { Container, FileProjection, Volume } from "../../../../protocol/resources/index.js";
import type { PodContext } from "../launcher.js";
import { sourceData, sourceValue } from "./environment.js";

export interface Mount {
  /** On the host. */
  source: string;
  /** Where the container expects it: absolute, with no slash at its end. */
  mountPath: string;
  readOnly: boolean;
}

type VolumeContext = Pick<PodContext, "placement" | "inputs" | "folder">;

const DEFAULT_FILE_MODE = 0o644;

/** `relative` under `folder`, which it may not leave. */
export function inside(folder: string, relative: string, field: string): string {
  const target = path.join(folder, relative);
  if (target === folder || target.startsWith(folder + path.sep)) return target;
  throw new Error(`${field} is "${relative}": it may not lead out of its folder with ".."`);
}

/** Makes the folder and any above it. They belong to the user if one is given, and are open to all otherwise. */
export function makeFolder(folder: string, user: GameUser | undefined): void {
  if (existsSync(folder)) return;
  makeFolder(path.dirname(folder), user);
  mkdirSync(folder);
  chmodSync(folder, user ? 0o755 : 0o777);
  if (user) chownSync(folder, user.uid, user.gid);
}

export function folderOf({ folder }: VolumeContext, volume: Volume): string {
  return volume.hostPath?.path ?? inside(path.join(folder, "volumes"), volume.name, "a volume's name");
}

function writeFiles(
  context: VolumeContext,
  kind: "Secret" | "ConfigMap",
  source: FileProjection & { name?: string },
  folder: string,
  user: GameUser | undefined,
): void {
  const everyKey = Object.keys(sourceData(context, kind, source) ?? {}).map((key) => ({
    key,
    path: key,
    mode: undefined,
  }));
  for (const item of source.items?.length ? source.items : everyKey) {
    const content = sourceValue(context, kind, { ...source, key: item.key });
    if (!content) continue;
    const file = inside(folder, item.path, "an item's path");
    makeFolder(path.dirname(file), user);
    writeFileSync(file, content);
    chmodSync(file, (item.mode ?? source.defaultMode ?? DEFAULT_FILE_MODE) & 0o777);
    if (user) chownSync(file, user.uid, user.gid);
  }
}

function checkHostPath({ path: hostPath, type = "" }: NonNullable<Volume["hostPath"]>, user?: GameUser): void {
  if (existsSync(hostPath)) return;
  if (type !== "" && type !== "DirectoryOrCreate" && type !== "FileOrCreate") {
    throw new Error(
      `the hostPath ${hostPath} does not exist on this host: create it, or use the type DirectoryOrCreate`,
    );
  }
  if (type === "FileOrCreate") writeFileSync(hostPath, "");
  else mkdirSync(hostPath, { recursive: true });
  if (user) chownSync(hostPath, user.uid, user.gid);
}

/** Fills the server's volumes. One of a kind that Stadion lacks stays empty. `context.folder` keeps other users out. */
export function createVolumes(context: VolumeContext, user?: GameUser): void {
  for (const volume of context.placement.spec.template.spec.volumes ?? []) {
    const { hostPath, secret, configMap } = volume;
    if (hostPath) {
      checkHostPath(hostPath, user);
      continue;
    }
    const folder = folderOf(context, volume);
    makeFolder(folder, user);
    if (secret) writeFiles(context, "Secret", { ...secret, name: secret.secretName }, folder, user);
    if (configMap) writeFiles(context, "ConfigMap", configMap, folder, user);
  }
}

/** Outer mounts come before those inside them. */
export function mountsOf(context: VolumeContext, container: Container): Mount[] {
  const mounts = (container.volumeMounts ?? []).map(({ name, mountPath, subPath = "", readOnly = false }) => {
    const volume = context.placement.spec.template.spec.volumes?.find((each) => each.name === name);
    if (!volume) throw new Error(`the container "${container.name}" mounts "${name}": add a volume of that name`);
    return {
      source: path.resolve(inside(path.resolve(folderOf(context, volume)), subPath, "subPath")),
      mountPath: path.posix.resolve("/", mountPath),
      readOnly: readOnly || Boolean(volume.secret ?? volume.configMap),
    };
  });
  return mounts.sort((left, right) => left.mountPath.length - right.mountPath.length);
}
