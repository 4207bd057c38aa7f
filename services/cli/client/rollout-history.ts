import { formatAge } from "../../../protocol/resources/durations.js";
import type { RevisionSummary } from "../../../protocol/revisions.js";
import type { ClientOptions } from "./options.js";
import { isData, printData } from "./output.js";
import { openFleet, revisionsOf } from "./rollout.js";
import { formatTable } from "../../lib/terminal/table.js";
import { print } from "../../lib/terminal/terminal.js";

export async function history(words: string[], options: ClientOptions): Promise<void> {
  const revisions = await revisionsOf(await openFleet(words, options));
  const { output } = options;
  if (isData(output)) printData({ revisions }, output);
  else if (output === "name") revisions.forEach(({ set }) => print(`gameserverset.agones.dev/${set}`));
  else print(formatTable(revisionRows(revisions, { isWide: output === "wide", withOrigin: true })));
}

export function revisionRows(revisions: RevisionSummary[], { isWide = false, withOrigin = false } = {}): string[][] {
  const hasCauses = revisions.some(({ changeCause }) => changeCause);
  const noteOf = ({ aborted, undoneTo, configMap }: RevisionSummary): string => {
    const origin = [undoneTo && `undo to ${undoneTo}`, configMap && `ConfigMap ${configMap}`];
    return [...(withOrigin ? origin : []), aborted && "aborted"].filter(Boolean).join(", ");
  };
  const hasAnalyses = revisions.some(({ analyses }) => analyses.length > 0);
  const verdictsOf = ({ analyses }: RevisionSummary): string =>
    analyses.map((run) => `${run.purpose}=${run.verdict}`).join(",") || "<none>";
  const columns: [title: string, cell: (revision: RevisionSummary) => string | number, isShown?: boolean][] = [
    ["REVISION", ({ revision }) => revision],
    ["ROLE", ({ role }) => role],
    ["READY", ({ ready }) => ready],
    ["HELD", ({ held }) => held],
    ["STARTING", ({ starting }) => starting],
    ["TARGET", ({ freeTarget }) => freeTarget],
    ["CREATED", ({ createdAt }) => (isWide ? createdAt : `${formatAge(Date.now() - Date.parse(createdAt))} ago`)],
    ["IMAGE", ({ images }) => images.join(",") || "<none>"],
    ["ANALYSIS", verdictsOf, hasAnalyses],
    ["AUTHOR", ({ author }) => author ?? "<unknown>", withOrigin],
    ["NOTE", noteOf, revisions.some(noteOf)],
    ["SET", ({ set }) => set, isWide],
    ["CHANGE-CAUSE", ({ changeCause }) => changeCause ?? "<none>", withOrigin && hasCauses],
  ];
  const shown = columns.filter(([, , isShown = true]) => isShown);
  return [
    shown.map(([title]) => title),
    ...revisions.map((revision) => shown.map(([, cell]) => String(cell(revision)))),
  ];
}
