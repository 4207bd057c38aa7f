import { constants, existsSync, rmSync, symlinkSync } from "node:fs";
import { copyFile, link, readdir, readlink, symlink } from "node:fs/promises";
import path from "node:path";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import type { Container } from "../../../../protocol/resources/index.js";
import { getOwn } from "../../../../protocol/resources/json.js";
import type { PodContext } from "../launcher.js";
import { inside, isWithin } from "../pod/inside.js";
import { makeFixedFolder, makeFolder, memoryFolderOf, mountsOf, type Mount } from "../pod/volumes.js";

/**
 * Folders are the game's own, so it can add files. Files are hard links, so a build of gigabytes costs nothing. Root
 * could write through those, and gets copies, which share their blocks where the file system can do that.
 */
async function mirror(from: string, to: string, user: GameUser | undefined, isCopied: boolean): Promise<void> {
  makeFolder(to, user);
  for (const entry of await readdir(from, { withFileTypes: true })) {
    const [source, target] = [path.join(from, entry.name), path.join(to, entry.name)];
    const copy = (): Promise<void> => copyFile(source, target, constants.COPYFILE_FICLONE);
    if (entry.isDirectory()) await mirror(source, target, user, isCopied);
    else if (entry.isSymbolicLink()) await symlink(await readlink(source), target);
    else await (isCopied ? copy() : link(source, target).catch(copy));
  }
}

export function workingFolderOf(serverFolder: string, container: string): string {
  return path.join(serverFolder, "work", container);
}

/** Empty on the host. In each process's mount namespace it holds that container's volumes. */
export const stageOf = (serverFolder: string): string => path.join(serverFolder, "mounts");

/** What the server's containers have in place of the host's /tmp. */
export const temporaryFolderOf = (serverFolder: string): string => path.join(serverFolder, "tmp");

/**
 * A container's private folder, with a link to each volume at its mount path. Where a volume cannot also lie at that
 * path itself, the path is rewritten wherever the manifest passes it to the program.
 */
export class WorkingFolder {
  readonly path: string;
  readonly mounts: Mount[];
  readonly hasNamespace: boolean;

  constructor(
    private readonly context: PodContext,
    readonly container: Container,
  ) {
    this.path = workingFolderOf(context.folder, container.name);
    this.mounts = mountsOf(context, container).filter(({ mountPath }) => mountPath !== "/");
    this.hasNamespace = context.host.abilities?.confines === "files";
  }

  /** Before any of the server's programs runs, so that none can have planted a link for the keeper to follow. */
  async create(user: GameUser | undefined, { copiesBuild }: { copiesBuild: boolean }): Promise<void> {
    const { artifactDir } = this.context.inputs;
    makeFixedFolder(path.dirname(this.path));
    if (this.hasNamespace) makeFixedFolder(stageOf(this.context.folder));
    makeFolder(this.path, user);
    if (artifactDir) await mirror(artifactDir, this.path, user, copiesBuild);
    for (const mount of this.mounts) {
      if (this.outermostOf(mount) !== mount) continue;
      const place = path.join(this.path, mount.mountPath);
      makeFolder(path.dirname(place), user);
      rmSync(place, { recursive: true, force: true });
      symlinkSync(this.placeOf(mount), place);
    }
    const { workingDir = "" } = this.container;
    const mount = this.mountAt(workingDir);
    const onHost = mount ? mount.source + workingDir.slice(mount.mountPath.length) : this.cwd();
    const own = [this.context.folder, memoryFolderOf(this.context.folder)];
    if (own.some((folder) => isWithin(path.resolve(onHost), folder))) makeFolder(onHost, user);
  }

  /** Where the container's processes find the volume in any case. */
  placeOf(mount: Mount): string {
    if (!this.hasNamespace) return mount.source;
    const outer = this.outermostOf(mount);
    const stage = path.join(stageOf(this.context.folder), String(this.mounts.indexOf(outer)));
    return stage + mount.mountPath.slice(outer.mountPath.length);
  }

  /** Not if it would hide the server's folder, or a file that the host's command for the image names. */
  isAtMountPath(mount: Mount): boolean {
    const { mountPath, source } = this.outermostOf(mount);
    const { folder, inputs } = this.context;
    const ofHost = this.container.command?.length ? [] : (getOwn(inputs.commands, this.container.name) ?? []);
    const isNeeded = (file: string): boolean => isWithin(file, mountPath) && existsSync(file);
    return this.hasNamespace && (source === mountPath || ![folder, ...ofHost].some(isNeeded));
  }

  cwd(): string {
    const written = this.container.workingDir ?? "";
    if (this.mountAt(written)) return this.rewrite(written);
    const ownFolder = inside(this.path, written, "workingDir");
    // A path that this host lacks is one inside the image.
    return path.isAbsolute(written) && !this.context.inputs.artifactDir && existsSync(written) ? written : ownFolder;
  }

  /** Replaces each mount path that starts a path in the text: `/etc/game/a.ini` and `-f=/etc/game`, not `/etc/gamer`. */
  readonly rewrite = (text: string): string => {
    if (this.mounts.length === 0) return text;
    return text.replace(/(?<![^\s="',;:<>(])\/(?!\/)[^\s="',;:<>()]*/g, (written) => {
      const mount = this.mountAt(written);
      return mount && !this.isAtMountPath(mount)
        ? this.placeOf(mount) + written.slice(mount.mountPath.length)
        : written;
    });
  };

  private mountAt(file: string): Mount | undefined {
    return this.mounts.findLast(({ mountPath }) => isWithin(file, mountPath));
  }

  private outermostOf(mount: Mount): Mount {
    return this.mounts.find(({ mountPath }) => isWithin(mount.mountPath, mountPath)) ?? mount;
  }
}
