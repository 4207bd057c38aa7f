/** Reads a folder of the host in which a game writes. The keeper may be root, so it believes only open descriptors. */
import {
  closeSync,
  constants,
  fstatSync,
  linkSync,
  lstatSync,
  openSync,
  read,
  realpathSync,
  rmSync,
  type Dirent,
  type Stats,
} from "node:fs";
import { opendir } from "node:fs/promises";
import path from "node:path";
import { promisify } from "node:util";
import { StadionError } from "../../../../protocol/errors.js";
import { shown } from "../../../../protocol/resources/problems.js";
import { errorCode } from "../../../lib/system/index.js";
import { isWithin, openInside, pathOfOpen } from "../pod/inside.js";
import { leadsOut, noSuchFile, notAFile, type GameFiles, type OpenFile } from "./game-files.js";

const CHUNK_BYTES = 128 * 1024;
const [MAY_READ, MAY_PASS] = [0o4, 0o1];
const readAt = promisify(read);

export interface FolderPlace {
  /** A folder whose own path the game cannot change, with no link in it. */
  anchor: string;
  /** From there to the folder. */
  below: string;
  /** It ends with the server, so nothing changes its files afterwards. */
  isOwn: boolean;
  /** Whose permissions count. Absent: the game may read all that the keeper may. */
  reader?: { uids: number[]; gids: number[] };
}

interface Reached {
  descriptor: number;
  /** Leads to it even if its name has changed, on Linux. */
  handle: string;
  real: string;
}

async function* chunksOf(descriptor: number, bytes: number): AsyncGenerator<Buffer> {
  for (let position = 0; position < bytes;) {
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, bytes - position));
    const { bytesRead } = await readAt(descriptor, buffer, 0, buffer.length, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

function linkTo(real: string, { dev, ino }: Stats, target: string): boolean {
  try {
    linkSync(real, target);
    const linked = lstatSync(target);
    if (linked.dev === dev && linked.ino === ino) return true;
    rmSync(target);
  } catch {
    // It is on another file system.
  }
  return false;
}

export class HostFolder implements GameFiles {
  /** `prefix` is where this folder lies in the working folder, for messages. */
  constructor(
    private readonly place: FolderPlace,
    private readonly prefix = "",
  ) {}

  async open(file: string): Promise<OpenFile> {
    const name = path.join(this.prefix, file);
    const { descriptor, handle, real } = this.reach(file);
    try {
      const stats = fstatSync(descriptor);
      if (!stats.isFile()) throw notAFile(name, stats.isDirectory());
      if (!this.allows(stats, MAY_READ) || !this.mayPassTo(real))
        throw new StadionError("Forbidden", `the game's user may not read ${shown(name)}`);
      const opened = openSync(handle, constants.O_RDONLY | constants.O_NONBLOCK);
      return {
        bytes: stats.size,
        read: () => chunksOf(opened, stats.size),
        linkTo: (target) => this.place.isOwn && stats.nlink === 1 && linkTo(real, stats, target),
        close: () => closeSync(opened),
      };
    } finally {
      closeSync(descriptor);
    }
  }

  async *list(enters: (folder: string) => boolean, folder = ""): AsyncGenerator<string> {
    const folders: string[] = [];
    for await (const entry of this.entriesOf(folder)) {
      const name = path.join(folder, entry.name);
      if (!entry.isDirectory()) yield name;
      else if (enters(name)) folders.push(name);
    }
    for (const name of folders) yield* this.list(enters, name);
  }

  private async *entriesOf(folder: string): AsyncGenerator<Dirent> {
    let reached: Reached | undefined;
    try {
      reached = this.reach(folder);
      if (this.allows(fstatSync(reached.descriptor), MAY_READ)) yield* await opendir(reached.handle);
    } catch {
      // It has gone, or has become something else.
    } finally {
      if (reached) closeSync(reached.descriptor);
    }
  }

  private reach(file: string): Reached {
    const { anchor, below } = this.place;
    const name = path.join(this.prefix, file);
    const top = this.openBelowAnchor(below, name);
    closeSync(top.descriptor);
    const reached = this.openBelowAnchor(path.join(below, file), name);
    if (isWithin(top.real, anchor) && isWithin(reached.real, top.real)) return reached;
    closeSync(reached.descriptor);
    throw leadsOut(name);
  }

  private openBelowAnchor(relative: string, name: string): Reached {
    const { anchor } = this.place;
    let descriptor: number | undefined;
    try {
      descriptor = openInside(anchor, relative);
      const handle = process.platform === "linux" ? pathOfOpen(descriptor) : path.join(anchor, relative);
      return { descriptor, handle, real: realpathSync.native(handle) };
    } catch (error) {
      if (descriptor !== undefined) closeSync(descriptor);
      const code = errorCode(error) ?? errorCode((error as Error).cause);
      if (code === undefined) throw leadsOut(name);
      if (code === "ENOENT" || code === "ENOTDIR") throw noSuchFile(name);
      throw new StadionError("NotApplicable", `${shown(name)} cannot be opened (${code})`);
    }
  }

  private mayPassTo(real: string): boolean {
    const above = path.dirname(real);
    if (real === this.place.anchor || !this.place.reader) return true;
    return this.allows(lstatSync(above), MAY_PASS) && this.mayPassTo(above);
  }

  /** An owner could give itself any permission. */
  private allows({ uid, gid, mode }: Stats, permission: number): boolean {
    const { reader } = this.place;
    if (!reader || reader.uids.includes(uid)) return true;
    return (mode & (reader.gids.includes(gid) ? permission << 3 : permission)) !== 0;
  }
}
