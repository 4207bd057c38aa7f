/** A mount needs a file or folder to lie on. These make one that only this mount namespace has. */
import {
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import { libc } from "./libc.js";
import { attach, copyEntry, emptyTree } from "./trees.js";

const OPEN_FOLDER = { mode: 0o755, uid: 0, gid: 0 };

/** The file systems that were made here. Nothing is created on any other. */
const ownDevices = new Set<number>();

/** Lays an empty folder over this one. */
export function cover(folder: string, like = OPEN_FOLDER): void {
  const tree = emptyTree(like);
  ownDevices.add(fstatSync(tree).dev);
  attach(tree, folder);
  if (folder === "/") {
    // A process keeps the root that it has, whatever is mounted over it.
    libc.fchdir(tree);
    libc.chroot(".");
  }
  closeSync(tree);
}

function create(place: string, isFolder: boolean): void {
  mkdirSync(isFolder ? place : path.dirname(place), { recursive: true });
  if (!isFolder) writeFileSync(place, "", { flag: "wx" });
}

/** Replaces a folder by one of our own that shows each of its entries, so that more can be added. */
function replaceFolder(folder: string, leftOut?: string): void {
  const entries = readdirSync(folder, { withFileTypes: true }).filter(({ name }) => name !== leftOut);
  const links = new Map<string, string>();
  for (const { name } of entries.filter((entry) => entry.isSymbolicLink()))
    unlessGone(() => links.set(name, readlinkSync(path.join(folder, name))));
  const original = openSync(folder, "r");
  cover(folder, statSync(folder));
  for (const [name, target] of links) symlinkSync(target, path.join(folder, name));
  for (const entry of entries.filter((each) => !each.isSymbolicLink())) {
    unlessGone(() => {
      const tree = copyEntry(original, entry.name);
      create(path.join(folder, entry.name), entry.isDirectory());
      attach(tree, path.join(folder, entry.name));
      closeSync(tree);
    });
  }
  closeSync(original);
}

function unlessGone(work: () => void): void {
  try {
    work();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
}

export function provideMountPoint(place: string, isFolder: boolean): void {
  let existing = place;
  while (!existsSync(existing)) existing = path.dirname(existing);
  if (statSync(existing).isDirectory() !== (isFolder || existing !== place)) {
    // A folder cannot lie on a file, nor a file on a folder.
    replaceFolder(realpathSync(path.dirname(existing)), path.basename(existing));
    return provideMountPoint(place, isFolder);
  }
  if (existing === place) return;
  const folder = realpathSync(existing);
  if (!ownDevices.has(statSync(folder).dev)) replaceFolder(folder);
  const missing = path.relative(existing, place);
  // A link that leads nowhere could have us create its target on the host.
  if (readdirSync(folder).includes(missing.split("/")[0] ?? "")) throw new Error("a broken link is in the way");
  create(path.join(folder, missing), isFolder);
}
