/** How a match ends. Every way out of Allocated, and the loss of a host, passes through `recordMatch`. */
import { matchName } from "../../protocol/match-names.js";
import { REQUEST_IDS_SHOWN } from "../../protocol/resources/index.js";
import type { GameServerData, MatchData, Reason, ServerExit } from "../../protocol/records/index.js";
import { sparesMatch } from "../../protocol/messages/host-runtime.js";
import { endedBy, matchOf, type EndOutcome, type MatchEnd } from "../../protocol/views/match.js";
import { announce, keep, type Effect, type Effects } from "../effects.js";
import type { Env } from "../env.js";
import { countMatchEnd } from "../pool/match-counts.js";
import { stateOnHost } from "./adoption.js";
import { reasonToEnd, setOf } from "./changes.js";
import type { ServerEvent } from "./events.js";
import { REQUEST_IDS_HELD } from "./match.js";

type Ending = Omit<MatchEnd, "at">;

/** Any other fault is Unhealthy. */
const OUTCOME_OF_FAULT = new Map<string, EndOutcome>([
  ["Crashed", "Crashed"],
  ["StartFailed", "Crashed"],
  ["OOMKilled", "OOMKilled"],
  ["StorageLimitExceeded", "Expired"],
  // The host restarted, or lost the game's parent, so nobody saw how the game ended.
  ["ProcessMissing", "HostLost"],
]);

function endOfProcess(fault: Reason | undefined, exit: ServerExit | undefined): Ending {
  const exitCode = exit?.code;
  if (fault && !sparesMatch(fault))
    return { outcome: OUTCOME_OF_FAULT.get(fault.code) ?? "Unhealthy", message: fault.message, exitCode };
  return exit?.wasStopped || exitCode || exit?.signal
    ? { outcome: "Ended", message: "its host was told to stop every game", exitCode }
    : { outcome: "Finished", message: "the game exited with code 0", exitCode };
}

function endingBy(data: GameServerData, event: ServerEvent): Ending {
  const who = ("by" in event && event.by) || "a user";
  switch (event.type) {
    case "sdk.shutdown":
      if (event.exited) return endOfProcess(undefined, { code: 0 });
      return { outcome: "Finished", message: "the game called Shutdown()" };
    case "sdk.endEmpty":
      return { outcome: "Finished", message: reasonToEnd(data, event).message };
    case "sdk.ready":
      return { outcome: "Finished", message: "the game called Ready()" };
    case "sdk.reserve":
      return { outcome: "Finished", message: "the game called Reserve()" };
    case "host.foundFault":
    case "host.sawEnd":
      return endOfProcess(event.fault, event.exit);
    case "host.lost":
      return { outcome: "HostLost", message: `its host ${data.host} went silent, and has not returned` };
    case "host.deleted":
      return { outcome: "HostLost", message: `its host ${data.host} went silent, and was deleted` };
    case "host.wasAhead":
      return stateOnHost(event) === "Ending"
        ? { outcome: "Ended", message: "its server was being ended when a backup was restored, which lost the reason" }
        : { outcome: "Finished", message: "its server had gone on from it when a backup was restored" };
    case "deadline":
      return { outcome: "Expired", message: reasonToEnd(data, event).message };
    case "record.found":
      return { outcome: "Drained", message: reasonToEnd(data, event).message };
    case "match.end":
      return { outcome: "Ended", message: endedBy(who) };
    case "api.update":
      return { outcome: "Ended", message: `${who} set its server's status.state to ${event.state}` };
    case "api.delete":
      return { outcome: "Ended", message: `${who} deleted its ${event.cause === "PodDeleted" ? "Pod" : "server"}` };
    default:
      return { outcome: "Ended", message: reasonToEnd(data, event).message };
  }
}

/** A match on a lost host has its record already. Only that host's own word, should it return, corrects it. */
function isNews({ lost }: GameServerData, { type }: ServerEvent, { outcome }: Ending): boolean {
  return !lost || (outcome !== "HostLost" && (type.startsWith("host.") || type.startsWith("sdk.")));
}

/** Those that the match does not show, and is found by. */
export function keepRequestIds({ allocations }: GameServerData, match: MatchData, { self }: Env): Effect {
  const { namespace } = self;
  const name = matchName(self.name, match.id);
  const requestIds = match.requestIds?.slice(REQUEST_IDS_SHOWN) ?? [];
  return keep({ type: "requestIds", id: `${namespace}/${name}/ids/${allocations}`, namespace, name, requestIds });
}

export function* recordMatch(data: GameServerData, event: ServerEvent): Effects {
  const { env } = event;
  const ending = endingBy(data, event);
  if (!data.match || !isNews(data, event, ending)) return;
  const match = matchOf({ ...env.self, data }, data.match, setOf(data, env), { ...ending, at: env.now });
  const { namespace, name } = match.metadata;
  const held = data.match.requestIds?.length ?? 0;
  if (held > REQUEST_IDS_SHOWN && held < REQUEST_IDS_HELD) yield keepRequestIds(data, data.match, env);
  // A host may be lost more than once, and then return.
  const id = ending.outcome === "HostLost" ? `${namespace}/${name}/lost/${env.now}` : `${namespace}/${name}`;
  yield keep(data.match.wasLost ? { type: "match", id, match, corrects: true } : { type: "match", id, match });
  yield countMatchEnd(data, ending.outcome, env);
  if (ending.outcome !== "Finished") yield announce("MatchEnded", `Match ${name}: ${ending.outcome}`);
}
