import type { HostEvent, SdkStep, ServerAdopt, ServerReport } from "../../protocol/messages/index.js";
import type { GameServerData } from "../../protocol/records/index.js";
import { stateOnHost } from "./adoption.js";
import { isOver, wasGivenUpAsFree, type ServerRecord } from "./states.js";

type Known = Pick<ServerRecord, "state" | "data">;

export interface Reporter {
  name: string;
  address?: string;
  /** The report is part of the first inventory since the shard was loaded, or since the host returned. */
  isSyncing?: boolean;
}

/**
 * Whether the host's view is later than the record, which only a restore can cause. The counts show most of that. An
 * edit through the API raises none, so where they are equal a view from an earlier journal is believed, unless it
 * would free a server or bring one back.
 */
function isAhead({ seen, lastSeen }: ServerReport, { state, data }: Known, { isSyncing }: Reporter): boolean {
  if (!seen) return false;
  if (seen.allocations > data.allocations || seen.lastStep > data.lastStep) return true;
  const isLevel = seen.allocations === data.allocations && seen.lastStep === data.lastStep;
  if (!isLevel || !isSyncing || !lastSeen || isOver(state)) return false;
  return seen.state === state || isOver(seen.state);
}

/** What a host's report says that the record does not, in the order in which it happened. Repeats yield nothing. */
export function eventsInReport(report: ServerReport, record: Known, host: Reporter): (HostEvent | SdkStep)[] {
  const { state, data } = record;
  if (data.ended) return [];
  if (report.phase === "refused") {
    if (report.attempt !== data.attempt) return [];
    if (isOver(state)) return [{ type: "host.sawEnd" }];
    const reason = report.fault ?? { code: "Refused", message: `${host.name} refused it` };
    return state === "Creating" ? [{ type: "host.refused", reason }] : [];
  }

  const events: (HostEvent | SdkStep)[] = [];
  const { seen, steps = [], fault, exit, ports, note } = report;
  const hasRun = report.phase === "running" || steps.length > 0;
  const mayBeHeld =
    wasGivenUpAsFree(data) && steps.some(({ sdk }) => sdk.call === "allocate" || sdk.call === "reserve");
  if (!isOver(state) || mayBeHeld) {
    if (ports && !data.ports) events.push({ type: "host.accepted", host: host.name, address: host.address, ports });
    if (data.ports && host.address && host.address !== data.address)
      events.push({ type: "host.readdressed", address: host.address });
    if (hasRun && data.startedAt === undefined) events.push({ type: "host.started" });
    const isStillThere = report.phase !== "ended" && fault?.code !== "ProcessMissing";
    if (data.lost && isStillThere) events.push({ type: "host.returned" });
  }
  // A late report of progress is out of date once the game runs.
  if (note !== data.hostNote && (data.startedAt === undefined || report.phase === "running")) {
    events.push({ type: "host.noted", note });
  }

  let { lastStep } = data;
  if (seen && isAhead(report, record, host)) {
    events.push({ type: "host.wasAhead", ...seen, lastSeen: report.lastSeen });
    lastStep = Math.max(lastStep, seen.lastStep);
  }
  const firstUnheard = steps[0]?.number ?? 0;
  // Players may have come while the word that the match was empty waited for the control plane.
  const lastCount = steps.findLast(({ sdk }) => sdk.call === "playerCount")?.number ?? 0;
  for (const { number: step, sdk } of steps) {
    if (sdk.call === "endEmpty" && step < lastCount) continue;
    if (step > lastStep) events.push({ type: `sdk.${sdk.call}`, step, firstUnheard, ...sdk } as SdkStep);
  }

  if (report.phase === "ended") events.push({ type: "host.sawEnd", fault, exit });
  else if (fault && !isOver(state)) events.push({ type: "host.foundFault", fault, exit });
  return events;
}

/** What follows an adoption in the same turn, so that no allocation comes before the game's own pending calls. */
export function eventsAfterAdoption(report: ServerReport, adoption: ServerAdopt): (HostEvent | SdkStep)[] {
  const { host: name, address, ports, attempt, allocations, lastStep, state } = adoption;
  const startedAt = stateOnHost(adoption) === "Booting" ? undefined : 0;
  const data = { address, ports, attempt, allocations, lastStep, startedAt } as GameServerData;
  return eventsInReport(report, { state, data }, { name, address });
}
