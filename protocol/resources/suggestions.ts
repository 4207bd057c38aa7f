import { distance } from "fastest-levenshtein";
import type { Path } from "./problems.js";
import type { SchemaNode } from "./schema-tree.js";

/** The candidate that `word` is most likely a slip for, if any is close. */
export function closestSpelling(word: string, candidates: readonly string[]): string | undefined {
  let best: string | undefined;
  let editsToBeat = word.length < 4 ? 2 : word.length < 12 ? 3 : 4;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= editsToBeat) continue;
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < editsToBeat) [best, editsToBeat] = [candidate, edits];
  }
  return best;
}

/** An object in the schema. Lists and maps add no step: a list's item stands where the list does. */
interface Place {
  steps: string[];
  name: string;
  isIgnored: boolean;
}

const placesByRoot = new WeakMap<SchemaNode, Map<string, Place[]>>();

/** For each field name, the objects that have such a field. */
function placesOf(root: SchemaNode): Map<string, Place[]> {
  const known = placesByRoot.get(root);
  if (known) return known;
  const places = new Map<string, Place[]>();
  const visit = (node: SchemaNode, place: Place): void => {
    if (node.shape === "list") visit(node.item, { ...place, name: `${place.name}[]` });
    if (node.shape === "map") visit(node.value, { ...place, name: `${place.name}.NAME` });
    if (node.shape !== "object") return;
    for (const [key, member] of Object.entries(node.members)) {
      if (member.note.refused || key === "status") continue;
      const isIgnored = place.isIgnored || member.note.ignored === true;
      places.set(key, [...(places.get(key) ?? []), { ...place, isIgnored }]);
      visit(member, { steps: [...place.steps, key], name: place.name ? `${place.name}.${key}` : key, isIgnored });
    }
  };
  visit(root, { steps: [], name: "", isIgnored: false });
  placesByRoot.set(root, places);
  return places;
}

/** Levels to go out and then in again. A field that Stadion uses wins a tie. */
function levelsBetween(from: string[], to: Place): number {
  let shared = 0;
  while (shared < from.length && from[shared] === to.steps[shared]) shared++;
  return from.length + to.steps.length - 2 * shared + (to.isIgnored ? 0.5 : 0);
}

const LISTED_FIELDS_MAX = 12;

/** The likely fix for `key`, which the object at `path` does not have: another spelling, or another depth. */
export function unknownFieldRemedy(root: SchemaNode, path: Path, key: string, siblings: string[]): string {
  if (key.trim() !== key) return "indent with ordinary spaces: there are non-breaking ones beside this key";
  const steps = path.filter((step) => typeof step === "string");
  const [place] = (placesOf(root).get(key) ?? []).toSorted((a, b) => levelsBetween(steps, a) - levelsBetween(steps, b));
  const spelling = closestSpelling(key, siblings);
  if (place && (!spelling || levelsBetween(steps, place) < 2)) {
    return `check its indentation: ${key} belongs ${place.name ? `under ${place.name}` : "at the top level"}`;
  }
  if (spelling) return `did you mean ${spelling}?`;
  return siblings.length > LISTED_FIELDS_MAX ? "remove it" : `remove it; the fields here are ${siblings.join(", ")}`;
}
