import type { Address } from "../../protocol/addresses.js";
import { matchName } from "../../protocol/match-names.js";
import type { Reason, ServerExit } from "../../protocol/records/index.js";
import type { Cause } from "../../protocol/explanation.js";
import { CLOSED_LABEL } from "../../protocol/resources/labels.js";
import { isClosed } from "../../protocol/views/game-server.js";
import { LISTENS_ELSEWHERE, SDK_LIMIT_REACHED } from "../../protocol/words.js";
import { ageOf, command, sentence, type Facts, type Finding } from "./facts.js";
import { explainFailure, lastLinesOf, PASS_THE_PORT } from "./failure.js";
import { explainStaleServer } from "./config.js";
import { explainDrainDeadline } from "./host.js";
import { explainServerLimits } from "./limits.js";
import { explainProbeAndHook, probeOf } from "./no-sdk.js";
import { explainWaits, hostsOf, type Server } from "./servers.js";
import { isOver } from "../game-server/states.js";

interface End {
  reason?: Reason;
  exit?: ServerExit;
}

/** What is still known of a server that has no record, beside its events. */
export interface Traces {
  /** From its shard, which remembers for a short while. */
  record?: End;
  /** From its host, which keeps logs for a day. `ending` is the host's line on when and how it ended. */
  log?: { lastLines: string; ending?: string };
}

const FAULTS = [
  "Crashed",
  "OOMKilled",
  "StorageLimitExceeded",
  "StartFailed",
  "NeverReady",
  "HealthCheckFailed",
  "HostSilent",
  "ProcessMissing",
  "KeeperLost",
  "WrongPort",
  "UnreadableReport",
  // For a failure that is known only from its event, the server's state is used as the code.
  "Unhealthy",
  "Error",
];

export function explainServer(server: Server, facts: Facts): Finding {
  const { name, state, data } = server;
  const where = data.host ? `, on ${data.host}` : "";
  const summary = `GameServer ${name} has been ${state} for ${ageOf(data.since, facts)}${where}.`;
  const causes = [...explainState(server, facts), ...explainWaits([server], facts), ...explainNotes(server)];
  if (!isOver(state)) {
    if (state !== "Scheduled") causes.push(...explainProbeAndHook(server));
    const drainDeadline = explainDrainDeadline(facts.get("Host", "", data.host ?? ""), facts);
    causes.push(...explainClosed(server, facts), ...drainDeadline, ...explainStaleServer(server, facts));
  }
  return {
    summary,
    causes: [...(causes.length > 0 ? causes : [explainHealthy(server, facts)]), ...explainServerLimits([server])],
    restsOn: hostsOf([server], facts),
  };
}

function explainClosed(server: Server, facts: Facts): Cause[] {
  const { state, namespace, data } = server;
  const set = data.set === undefined ? undefined : facts.get("GameServerSet", namespace, data.set);
  if (state !== "Allocated" || !isClosed(server, set)) return [];
  const closed = (since: string, nextStep: string): Cause[] => [
    { code: "Closed", message: `Its match plays on, closed to new players, since ${since}.`, nextStep },
  ];
  const routing = set?.data.routing;
  if (routing?.allocated === "nobody")
    return closed(`"undo --now" took back revision ${routing.revision}`, "Only a selector that names it finds it.");
  if (data.closedByDrain)
    return closed(`${data.host} is draining`, `${command(`uncordon ${data.host}`)} ends the drain.`);
  return closed(`it has the label ${CLOSED_LABEL}`, "Remove that label to open it.");
}

function explainNotes({ data }: Server): Cause[] {
  return (data.hostNote?.split("; ") ?? []).flatMap((note): Cause | [] => {
    if (note.startsWith(LISTENS_ELSEWHERE))
      return { code: "WrongPort", message: sentence(note), nextStep: PASS_THE_PORT };
    return note.startsWith(SDK_LIMIT_REACHED) ? { code: "SdkLimit", message: sentence(note) } : [];
  });
}

function explainState(server: Server, facts: Facts): Cause[] {
  const { state, data } = server;
  if (!isOver(state)) return [];
  const end = explainEnd(server, data, facts);
  if (state !== "Shutdown" || data.ended) return [end];
  const message = "Its process has been told to stop, and is killed if it outlasts terminationGracePeriodSeconds.";
  return [end, { code: "Waiting", message }];
}

function explainEnd({ namespace, name }: Address, { reason, exit }: End, facts: Facts): Cause {
  if (reason && FAULTS.includes(reason.code)) {
    return explainFailure("It failed", { namespace, server: name, reason, exit }, facts);
  }
  return {
    code: "Ended",
    message: sentence(`the reason for its end${reason ? `: ${reason.message}` : " is no longer kept"}`),
    lastLines: lastLinesOf(exit),
    nextStep: `${command(`logs ${name}`, namespace)} has its output.`,
  };
}

function endOfMatch(server: Server, facts: Facts): string {
  const probe = probeOf(server, facts);
  if (!probe) return "the game calls Shutdown() or Ready()";
  const seconds = probe.endWhenEmptySeconds;
  return seconds ? `the game exits, or has had no player for ${seconds} s` : "the game exits";
}

function explainHealthy(server: Server, facts: Facts): Cause {
  const { state, namespace, name, pool, data } = server;
  if (data.match) {
    const match = matchName(name, data.match.id);
    return {
      code: "AllIsWell",
      message: `All is well: it hosts a match, ${match}, until ${endOfMatch(server, facts)}.`,
    };
  }
  if (state === "Reserved") {
    const until = data.reservedUntil === undefined ? "" : ` until ${new Date(data.reservedUntil).toISOString()}`;
    return { code: "AllIsWell", message: `All is well: it is reserved${until}, and takes no allocations meanwhile.` };
  }
  const routing = data.set === undefined ? undefined : facts.get("GameServerSet", namespace, data.set)?.data.routing;
  if (!routing || routing.ready === "ordinary")
    return { code: "AllIsWell", message: "All is well: it waits for a match." };
  const takes = routing.ready === "preview" ? "only preview allocations" : "no allocations";
  return {
    code: "Releasing",
    message: `It takes ${takes}, because the role of its revision, ${routing.revision}, is ${routing.role}.`,
    nextStep: `${command(`why fleet ${pool}`, namespace)} explains the release.`,
  };
}

/** Undefined if nothing says that there ever was such a server. */
export function explainGoneServer(address: Address, { record, log }: Traces, facts: Facts): Finding | undefined {
  const { namespace, name } = address;
  const events = facts.eventsAbout(address);
  const failures = [...facts.list("GameServerSet", namespace)].map(({ data }) => data.lastFailure);
  const failure = failures.find((each) => each?.server === name);
  if (!record && !log && !failure && events.length === 0) return undefined;

  // A name may have been used before.
  const own = events.filter(({ uid }) => uid === events.at(-1)?.uid);
  const event = own.find(({ reason }) => ["Unhealthy", "Error", "Shutdown"].includes(reason));
  const reason =
    record?.reason ??
    failure?.reason ??
    (event && { code: event.reason, message: event.message }) ??
    (log?.ending === undefined ? undefined : { code: "Logged", message: log.ending });
  const exit = { lastLines: record?.exit?.lastLines ?? failure?.exit?.lastLines ?? log?.lastLines };
  const endedAt = event?.at ?? failure?.at;
  const when = endedAt === undefined ? "" : ` It ended ${ageOf(endedAt, facts)} ago.`;
  return { summary: `GameServer ${name} is gone.${when}`, causes: [explainEnd(address, { reason, exit }, facts)] };
}
