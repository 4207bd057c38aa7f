import { ANY, GAP, termOf } from "../../lib/history/index.js";
import type { Select } from "./log/view.js";

/** Selects the groups that may have entries with these terms. One that is absent or empty matches all. */
export function selectTerms(terms: [scope?: string, subject?: string, sort?: string], since = 0): Select {
  const [scope, subject, sort] = terms.map((term) => (term ? termOf(term) : undefined));
  const agrees = (wanted: number | undefined, found: number): boolean =>
    wanted === undefined || found === wanted || found === ANY;
  return (group) =>
    group[2] > GAP &&
    group[5] >= since &&
    agrees(scope, group[0]) &&
    agrees(subject, group[1]) &&
    agrees(sort, group[2]);
}
