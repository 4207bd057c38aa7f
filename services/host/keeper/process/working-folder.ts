import { existsSync, rmSync, symlinkSync } from "node:fs";
import { copyFile, link, readdir, readlink, symlink } from "node:fs/promises";
import path from "node:path";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import type { Container } from "../../../../protocol/resources/index.js";
import type { PodContext } from "../launcher.js";
import { inside, makeFolder, mountsOf, type Mount } from "../pod/volumes.js";

/** Folders are the game's own, so it can add files. Files are hard links, so a build of gigabytes costs nothing. */
async function mirror(from: string, to: string, user: GameUser | undefined): Promise<void> {
  makeFolder(to, user);
  for (const entry of await readdir(from, { withFileTypes: true })) {
    const [source, target] = [path.join(from, entry.name), path.join(to, entry.name)];
    if (entry.isDirectory()) await mirror(source, target, user);
    else if (entry.isSymbolicLink()) await symlink(await readlink(source), target);
    else await link(source, target).catch(() => copyFile(source, target));
  }
}

export function workingFolderOf(serverFolder: string, container: string): string {
  return path.join(serverFolder, "work", container);
}

function isWithin(file: string, folder: string): boolean {
  return file === folder || file.startsWith(`${folder}/`);
}

/**
 * A process has no file system of its own, so its volumes cannot lie at their mount paths. They are linked at those
 * paths under its private folder, and the paths are rewritten wherever the manifest passes them to the program.
 */
export class WorkingFolder {
  readonly path: string;
  private readonly mounts: Mount[];

  constructor(
    private readonly context: PodContext,
    private readonly container: Container,
  ) {
    this.path = workingFolderOf(context.folder, container.name);
    this.mounts = mountsOf(context, container).filter(({ mountPath }) => mountPath !== "/");
  }

  /** Before any of the server's programs runs, so that none can have planted a link for the keeper to follow. */
  async create(user: GameUser | undefined): Promise<void> {
    const { artifactDir } = this.context.inputs;
    makeFolder(this.path, user);
    if (artifactDir) await mirror(artifactDir, this.path, user);
    for (const mount of this.mounts) {
      if (isWithin(mount.source, this.context.folder)) makeFolder(mount.source, user);
      if (this.mounts.some((outer) => outer !== mount && isWithin(mount.mountPath, outer.mountPath))) continue;
      const place = path.join(this.path, mount.mountPath);
      makeFolder(path.dirname(place), user);
      rmSync(place, { recursive: true, force: true });
      symlinkSync(mount.source, place);
    }
    if (isWithin(this.cwd(), this.context.folder)) makeFolder(this.cwd(), user);
  }

  cwd(): string {
    const written = this.container.workingDir ?? "";
    const moved = this.rewrite(written);
    if (moved !== written) return moved;
    const ownFolder = inside(this.path, written, "workingDir");
    // A path that this host lacks is one inside the image.
    return path.isAbsolute(written) && !this.context.inputs.artifactDir && existsSync(written) ? written : ownFolder;
  }

  /** Replaces each mount path that starts a path in the text: `/etc/game/a.ini` and `-f=/etc/game`, not `/etc/gamer`. */
  readonly rewrite = (text: string): string => {
    if (this.mounts.length === 0) return text;
    return text.replace(/(?<![^\s="',;:<>(])\/(?!\/)[^\s="',;:<>()]*/g, (written) => {
      const mount = this.mounts.findLast(({ mountPath }) => isWithin(written, mountPath));
      return mount ? mount.source + written.slice(mount.mountPath.length) : written;
    });
  };
}
