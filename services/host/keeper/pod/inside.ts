/** Paths inside a volume. Games write there, so root follows no link in it without looking where it has led. */
import {
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  mkdirSync,
  openSync,
  lstatSync,
  readlinkSync,
} from "node:fs";
import path from "node:path";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";

const IS_LINUX = process.platform === "linux";
/** Opens anything, even a socket, and reads nothing. */
const O_PATH = 0o10000000;
const LINK_HOPS_MAX = 40;
const LOOK = IS_LINUX ? O_PATH : constants.O_RDONLY | constants.O_NONBLOCK;

export function isWithin(file: string, folder: string): boolean {
  return file === folder || file.startsWith(folder === "/" ? folder : `${folder}/`);
}

/** `relative` under `folder`, which it may not leave. */
export function inside(folder: string, relative: string, field: string): string {
  const target = path.join(folder, relative);
  if (isWithin(target, folder)) return target;
  throw new Error(`${field} is "${relative}": it may not lead out of its folder with ".."`);
}

/** On Linux, a path that leads to an open file whatever has become of its name. */
export const pathOfOpen = (descriptor: number): string => `/proc/self/fd/${descriptor}`;

/** What is new takes the permissions of the folder that it is in, and its owner too unless that is root. */
function create(place: string, parent: number, kind: "folder" | "file", owner?: GameUser): void {
  const { O_CREAT, O_DIRECTORY, O_EXCL, O_NOFOLLOW } = constants;
  let made: number;
  try {
    if (kind === "folder") mkdirSync(place);
    made = openSync(place, kind === "folder" ? O_DIRECTORY | O_NOFOLLOW : O_CREAT | O_EXCL);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return;
    throw error;
  }
  const like = fstatSync(parent);
  const { uid, gid } = like.uid === 0 ? (owner ?? like) : like;
  try {
    if (process.getuid?.() === 0) fchownSync(made, uid, gid);
    fchmodSync(made, like.mode & (kind === "folder" ? 0o7777 : 0o666));
  } finally {
    closeSync(made);
  }
}

const stepsOf = (relative: string): string[] => relative.split("/").filter((step) => step !== "" && step !== ".");

/**
 * Opens a path inside `root`, one step at a time, and reads links itself: it follows those that stay inside. With
 * `missing` it makes what is not there. The caller closes the descriptor.
 */
export function openInside(root: string, relative: string, missing?: "folder" | "file", owner?: GameUser): number {
  const reached: { descriptor: number; place: string }[] = [];
  const enter = (place: string, flags: number): void => {
    const descriptor = openSync(place, LOOK | flags);
    reached.push({ descriptor, place: IS_LINUX ? pathOfOpen(descriptor) : place });
  };
  const leave = (): void => closeSync(reached.pop()?.descriptor ?? -1);
  const outside = new Error("a link in its path leads out of its volume");
  try {
    enter(root, 0);
    const ahead = stepsOf(relative);
    for (let hops = 0, step = ahead.shift(); step !== undefined; step = ahead.shift()) {
      const here = reached.at(-1);
      if (!here || (step === ".." && reached.length === 1)) throw outside;
      const place = `${here.place}/${step}`;
      const stats = lstatSync(place, { throwIfNoEntry: false });
      if (step === "..") leave();
      else if (stats?.isSymbolicLink()) {
        const target = readlinkSync(place);
        const isAbsolute = path.isAbsolute(target);
        if (++hops > LINK_HOPS_MAX || (isAbsolute && !isWithin(target, root))) throw outside;
        while (isAbsolute && reached.length > 1) leave();
        ahead.unshift(...stepsOf(isAbsolute ? target.slice(root.length) : target));
      } else {
        if (!stats && missing) create(place, here.descriptor, ahead.length > 0 ? "folder" : missing, owner);
        enter(place, constants.O_NOFOLLOW);
      }
    }
    return reached.pop()?.descriptor ?? -1;
  } catch (error) {
    // The system's message quotes the path, which may come from a Secret.
    const { code } = error as NodeJS.ErrnoException;
    throw code ? new Error(`it, or a path inside it, cannot be opened or made (${code})`, { cause: error }) : error;
  } finally {
    while (reached.length > 0) leave();
  }
}
