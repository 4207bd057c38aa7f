/**
 * From a filter to the chunks that can match it. A node lists the groups of entries under each of its children, so a
 * reader passes over every stretch of the log that has nothing for it. The tree's depth is fixed.
 */
import { ANY, joinGroups, type Group } from "../../../lib/history/index.js";
import type { Shelf } from "./shelf.js";
import type { Summary } from "./tail.js";

const FAN_OUT = 32;
/** The root's children cover a million chunks each. It has as many as the log needs. */
export const ROOT_LEVEL = 5;
/** For each child, which keeps a node under NATS' 1 MiB. */
const GROUPS_MAX = 512;
const REMOVED_AT_ONCE_MAX = 32 * 1024;

/** A node, or at level 0 a chunk. */
export interface Branch {
  level: number;
  index: number;
}

export type Node = [child: number, groups: Group[]][];

const nameOf = ({ level, index }: Branch): string => `tree.${level}.${index}`;
const widthOf = (level: number): number => FAN_OUT ** level;
const parentOf = (index: number, level: number): number => (level === ROOT_LEVEL ? 0 : Math.floor(index / FAN_OUT));

/** Whether any of its chunks has a sequence in the range. */
export function overlaps({ level, index }: Branch, from: number, to: number): boolean {
  return index * widthOf(level) <= to && (index + 1) * widthOf(level) > from;
}

export async function readNode(shelf: Shelf, branch: Branch): Promise<Node> {
  return (await shelf.read<Node>(nameOf(branch))) ?? [];
}

/** Past the limit the groups become vaguer, which costs readers a look at the level below. */
function bounded(groups: Group[]): Group[] {
  let joined = joinGroups(groups);
  for (const term of [1, 0] as const) {
    const isVague = joined.length > GROUPS_MAX;
    if (isVague) joined = joinGroups(joined.map((group) => group.with(term, ANY) as Group));
  }
  return joined;
}

/** From the leaves up, so that a reader who finds a child in a node also finds that child. */
export async function addGroups(shelf: Shelf, summaries: Summary[], first: number): Promise<void> {
  let children: Node = summaries.map(({ sequence, groups }) => [sequence, groups]);
  for (let level = 1; level <= ROOT_LEVEL; level++) {
    const parents = new Map<number, Node>();
    for (const child of children) {
      const index = parentOf(child[0], level);
      if (!parents.get(index)?.push(child)) parents.set(index, [child]);
    }
    children = [];
    for (const [index, added] of parents) {
      await shelf.update<Node>(nameOf({ level, index }), (node = []) => {
        const all = new Map(node.filter(([child]) => overlaps({ level: level - 1, index: child }, first, Infinity)));
        for (const [child, groups] of added) all.set(child, bounded([...(all.get(child) ?? []), ...groups]));
        return [...all].sort(([left], [right]) => left - right);
      });
      children.push([index, bounded(added.flatMap(([, groups]) => groups))]);
    }
  }
}

/** Removes nodes whose chunks are all gone: those from `from` to below `first`. Returns how far it has got. */
export async function removeNodes(shelf: Shelf, from: number, first: number): Promise<number> {
  const to = Math.min(first, from + REMOVED_AT_ONCE_MAX);
  for (let level = 1; level < ROOT_LEVEL; level++) {
    for (let index = Math.floor(from / widthOf(level)); (index + 1) * widthOf(level) <= to; index++)
      await shelf.remove(nameOf({ level, index }));
  }
  return Math.max(from, to);
}
