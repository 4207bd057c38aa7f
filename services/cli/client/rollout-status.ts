import { StadionError } from "../../../protocol/errors.js";
import { formatDuration } from "../../../protocol/resources/durations.js";
import type { Fleet } from "../../../protocol/resources/index.js";
import { counted } from "../../../protocol/words.js";
import type { ClientOptions } from "./options.js";
import { printObject } from "./output.js";
import { withProgress, type Progress } from "./progress.js";
import { revisionRows, revisionsOf } from "./rollout-history.js";
import { openFleet, type FleetAccess } from "./rollout.js";
import { formatTable, indent } from "../../lib/terminal/table.js";
import { kindOf, pathOf } from "./targets.js";
import { note, print } from "../../lib/terminal/terminal.js";
import { watch } from "./watch.js";

export interface StatusOptions extends ClientOptions {
  watch: boolean;
  timeout?: number;
  untilPaused?: boolean;
}

export async function status(words: string[], options: StatusOptions): Promise<void> {
  const access = await openFleet(words, options);
  const { api, name, path } = access;
  const { output } = options;
  const printsObject = output !== undefined && output !== "wide";
  const say = printsObject ? note : print;

  let fleet = await api.get<Fleet>(path);
  say(headlineOf(fleet));
  if (options.watch && !hasEnded(fleet, options)) {
    fleet = await withProgress((progress) => follow(access, fleet, options, progress, say));
  }
  if (printsObject) printObject(fleet, output);

  const seeWhy = `"stadion why fleet ${name}" gives the cause`;
  if (phaseOf(fleet) === "Degraded") throw new StadionError("NotApplicable", `fleet ${name} is Degraded. ${seeWhy}`);
  if (options.watch && !hasEnded(fleet, options)) {
    const after = formatDuration(options.timeout ?? 0);
    throw new StadionError("Unavailable", `fleet ${name} is still ${phaseOf(fleet)} after ${after}. ${seeWhy}`);
  }
}

/** Returns the fleet as it is when the release has ended, or the time is up. */
async function follow(
  access: FleetAccess,
  first: Fleet,
  options: StatusOptions,
  progress: Progress,
  say: (line: string) => void,
): Promise<Fleet> {
  const { api, name } = access;
  const signal = options.timeout ? AbortSignal.timeout(options.timeout) : undefined;
  const request = { signal, query: { fieldSelector: `metadata.name=${name}` } };
  const path = pathOf(kindOf("fleets"), api.namespace);
  let fleet = first;
  progress.update(countsOf(fleet));
  progress.refreshDetails(async () => indent(formatTable(revisionRows(await revisionsOf(access)))).split("\n"));
  for await (const { type, object } of watch<Fleet>(api, path, request, first.metadata.resourceVersion)) {
    if (type === "DELETED") throw new StadionError("NotFound", `fleet ${name} was deleted`);
    if (headlineOf(object) !== headlineOf(fleet)) say(headlineOf(object));
    fleet = object;
    if (hasEnded(fleet, options)) break;
    progress.update(countsOf(fleet));
  }
  return fleet;
}

/** A status that is older than the spec says nothing about the release that was just asked for. */
function phaseOf({ metadata, status }: Fleet): string {
  const isCurrent = (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
  return (isCurrent && !metadata.deletionTimestamp && status?.phase) || "Progressing";
}

function hasEnded(fleet: Fleet, { untilPaused }: StatusOptions): boolean {
  const phase = phaseOf(fleet);
  return phase === "Healthy" || phase === "Degraded" || (phase === "Paused" && Boolean(untilPaused));
}

function headlineOf(fleet: Fleet): string {
  const phase = phaseOf(fleet);
  const { message, activeRevision, phase: reported } = fleet.status ?? {};
  if (fleet.metadata.deletionTimestamp) return `${phase}: the fleet is being deleted`;
  if (phase !== reported) return `${phase}: waiting for the change to be seen`;
  if (phase === "Healthy") return `${phase}: revision ${activeRevision} takes all new matches`;
  return message ? `${phase}: ${message}` : phase;
}

function countsOf({ metadata, spec, status }: Fleet): string {
  const { phase, currentRevision = 1, updatedReplicas = 0, updatedReadyReplicas = 0, canary } = status ?? {};
  const share = canary?.weight ? `, with ${canary.weight}% of new matches` : "";
  const counts = `revision ${currentRevision}: ${counted(updatedReplicas, "server")}, ${updatedReadyReplicas} Ready${share}`;
  if (phase !== "Paused") return counts;
  return `${counts}; "stadion rollout ${spec.paused ? "resume" : "promote"} ${metadata.name}" goes on`;
}
