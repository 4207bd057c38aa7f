import type { HostEvent, SdkStep, ServerReport } from "../../protocol/messages/index.js";
import { isOver, wasGivenUpAsFree, type ServerRecord } from "./states.js";

/** What a host's report says that the record does not, in the order in which it happened. Repeats yield nothing. */
export function eventsInReport(
  report: ServerReport,
  { state, data }: ServerRecord,
  host: { name: string; address?: string },
): (HostEvent | SdkStep)[] {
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
    if (data.lost && report.phase !== "ended") events.push({ type: "host.returned" });
  }
  // A late report of progress is out of date once the game runs.
  if (note !== data.hostNote && (data.startedAt === undefined || report.phase === "running")) {
    events.push({ type: "host.noted", note });
  }

  let { lastStep } = data;
  if (seen && (seen.allocations > data.allocations || seen.lastStep > lastStep)) {
    events.push({ type: "host.wasAhead", state: seen.state, allocations: seen.allocations, lastStep: seen.lastStep });
    lastStep = Math.max(lastStep, seen.lastStep);
  }
  const firstUnheard = steps[0]?.number ?? 0;
  for (const { number: step, sdk } of steps) {
    if (step > lastStep) events.push({ type: `sdk.${sdk.call}`, step, firstUnheard, ...sdk } as SdkStep);
  }

  if (report.phase === "ended") events.push({ type: "host.sawEnd", fault, exit });
  else if (fault && !isOver(state)) events.push({ type: "host.foundFault", fault });
  return events;
}
