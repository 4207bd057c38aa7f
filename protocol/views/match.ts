/** A Match as its server's record shows it. */
import { matchName } from "../match-names.js";
import type { GameServerData, MatchData, RecordOf } from "../records/index.js";
import { REQUEST_IDS_SHOWN, STADION_API_VERSION, type Match, type MatchOutcome } from "../resources/index.js";
import { annotationsOf, labelsOf } from "./game-server.js";
import { timestampOf } from "./metadata.js";

export { REQUEST_IDS_SHOWN, type Match };

export type EndOutcome = Exclude<MatchOutcome, "Running">;

export interface MatchEnd {
  outcome: EndOutcome;
  message: string;
  exitCode?: number;
  at: number;
}

export const endedBy = (who: string): string => `${who} ended it`;

type Server = Pick<RecordOf<"GameServer">, "namespace" | "name" | "pool" | "data">;
type SetRecord = RecordOf<"GameServerSet"> | undefined;

/** The server's, with the match's id for its last twelve digits. */
function uidOf({ meta }: GameServerData, { id }: MatchData): string {
  return meta.uid.slice(0, 24) + id.toString(16).padStart(12, "0");
}

export function matchOf(server: Server, match: MatchData, set: SetRecord, end?: MatchEnd): Match {
  const { namespace, name, pool, data } = server;
  return {
    apiVersion: STADION_API_VERSION,
    kind: "Match",
    metadata: {
      name: matchName(name, match.id),
      namespace,
      uid: uidOf(data, match),
      creationTimestamp: timestampOf(match.startedAt),
      labels: labelsOf(server, set),
      annotations: annotationsOf(server, set),
    },
    status: {
      outcome: end?.outcome ?? "Running",
      message: end?.message,
      exitCode: end?.exitCode,
      fleet: pool || undefined,
      revision: set?.data.routing?.revision,
      gameServerName: name,
      nodeName: data.host ?? data.address ?? "",
      requestIds: match.requestIds?.slice(0, REQUEST_IDS_SHOWN) ?? [],
      allocations: data.allocations - match.firstAllocation + 1,
      startedAt: new Date(match.startedAt).toISOString(),
      endedAt: end && new Date(end.at).toISOString(),
      counters: data.counters,
      lists: data.lists,
      players: data.players,
    },
  };
}

/**
 * Nothing for a server on a lost host: the history has that match as HostLost. If the host returns, this shows the
 * match again, and overrules that entry.
 */
export function runningMatchOf(server: RecordOf<"GameServer">, set: SetRecord): Match | undefined {
  const { match, lost } = server.data;
  if (!match || lost) return undefined;
  const running = matchOf(server, match, set);
  running.metadata.resourceVersion = String(server.version);
  return running;
}
