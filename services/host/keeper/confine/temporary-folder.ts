/**
 * Games write to fixed names in /tmp, as a Pod may. In the host's, the first server's file would shut out the next
 * server's user, and answer that server's probe.
 */
import {
  closeSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
  type Stats,
} from "node:fs";
import path from "node:path";
import { SERVER_IDS } from "../../../../protocol/resources/pod-users.js";
import { isWithin } from "../pod/inside.js";
import type { FileSystemPlan } from "./plan.js";
import { attach, copyEntry, copyTree } from "./trees.js";

const TEMPORARY = "/tmp";
/** Each takes a mount. */
const SHOWN_MAX = 1000;

interface Entry {
  name: string;
  stats: Stats;
  link?: string;
}

/** Anybody may put anything in /tmp, and take it away again. None of that may keep a game from starting. */
function ifPossible<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** What others than games have put there, since a game's program or files may be among it. The newest come first. */
function hostEntries(temporary: string, gameUid: number, serverFolder: string): Entry[] {
  const read = (name: string): Entry => {
    const stats = lstatSync(path.join(temporary, name));
    return { name, stats, link: stats.isSymbolicLink() ? readlinkSync(path.join(temporary, name)) : undefined };
  };
  const entries = readdirSync(temporary).flatMap((name) => ifPossible(() => read(name)) ?? []);
  const ways = [serverFolder, realpathSync(serverFolder)];
  const isNeeded = ({ name }: Entry): boolean => ways.some((way) => isWithin(way, path.join(temporary, name)));
  const isOfGame = ({ stats: { uid } }: Entry): boolean =>
    uid === gameUid || (uid >= SERVER_IDS.first && uid <= SERVER_IDS.last);
  const others = entries
    .filter((entry) => !isNeeded(entry) && !isOfGame(entry))
    .sort((left, right) => right.stats.ctimeMs - left.stats.ctimeMs);
  return [...entries.filter(isNeeded), ...others.slice(0, SHOWN_MAX)];
}

/** The server's other containers may be writing here. The folder is sticky, so they cannot replace what is root's. */
function show({ name, stats, link }: Entry, original: number, temporary: string): void {
  const place = path.join(temporary, name);
  if (link !== undefined) return symlinkSync(link, place);
  ifPossible(() => (stats.isDirectory() ? mkdirSync(place) : writeFileSync(place, "", { flag: "wx" })));
  const made = lstatSync(place);
  if (made.uid !== 0 || made.isSymbolicLink()) return;
  const tree = copyEntry(original, name);
  attach(tree, place);
  closeSync(tree);
}

export function replaceTemporaryFolder(plan: NonNullable<FileSystemPlan["temporary"]>, serverFolder: string): void {
  if (!existsSync(TEMPORARY)) return;
  const temporary = realpathSync(TEMPORARY);
  const entries = hostEntries(temporary, plan.gameUid, serverFolder);
  const original = openSync(temporary, "r");
  attach(copyTree(plan.folder), temporary);
  for (const entry of entries) ifPossible(() => show(entry, original, temporary));
  closeSync(original);
}
