import type { NatsConnection } from "nats";
import { matchName } from "../../protocol/match-names.js";
import type { AuditEntry, AuditRecord, HistoryLog, MatchEntry, PendingData } from "../../protocol/records/index.js";
import { STADION_API_VERSION, type MatchStatus } from "../../protocol/resources/index.js";
import { identityFile } from "../../services/dev/identity.js";
import { encodeChunk, natsHistory } from "../../services/lib/history/index.js";
import { NATS_USERS, type ClusterKeys } from "../../services/lib/pki/index.js";
import { readJsonFile } from "../../services/lib/system/index.js";
import type { Dev } from "./dev.js";

export const FIRST_START = Date.parse("2026-01-01T00:00:00Z");

/** A match that began `index` seconds after `FIRST_START`, and finished half a second later. */
export function matchEntry(
  index: number,
  { namespace = "default", ...status }: Partial<MatchStatus> & { namespace?: string } = {},
): Extract<MatchEntry, { type: "match" }> {
  const startedAt = FIRST_START + index * 1000;
  const { fleet = "arena" } = status;
  const gameServerName = `${fleet}-x7k2p-${(Math.imul(index, 0x9e3779b1) >>> 7).toString(36)}`;
  const name = matchName(gameServerName, startedAt);
  const labels = { "agones.dev/fleet": fleet, "agones.dev/gameserverset": `${fleet}-x7k2p`, mode: `mode-${index % 4}` };
  const time = (milliseconds: number): string => new Date(milliseconds).toISOString();
  return {
    type: "match",
    id: `${name}/${status.outcome ?? "Finished"}`,
    match: {
      apiVersion: STADION_API_VERSION,
      kind: "Match",
      metadata: { name, namespace, uid: `uid-${name}`, creationTimestamp: time(startedAt), labels },
      status: {
        outcome: "Finished",
        message: "the game called Shutdown",
        fleet,
        revision: 1,
        gameServerName,
        nodeName: `host-${index % 50}`,
        requestIds: [`request-${index}`],
        allocations: 1,
        startedAt: time(startedAt),
        endedAt: time(startedAt + 500),
        ...status,
      },
    },
  };
}

export function auditEntry(index: number, fields: Partial<AuditRecord> = {}): AuditEntry {
  const about = { kind: "Fleet", namespace: "default", name: "arena" };
  const audit = { at: FIRST_START + index * 1000, by: "admin", verb: "update", ...about, summary: `change ${index}` };
  return { type: "audit", id: `audit-${index}`, audit: { ...audit, ...fields } };
}

/** Appends entries to a log as a shard would, under a shard number that no cluster has. */
export function historyWriter(nats: NatsConnection, log: HistoryLog = "matches", shard = 9999) {
  const history = natsHistory(nats);
  let [version, after] = [0, 0];
  return async (entries: PendingData["entry"][], era = 0): Promise<void> => {
    let waiting = entries.map((entry) => ({ version: ++version, entry }));
    while (waiting.length > 0) {
      const { bytes, through } = encodeChunk(era, waiting);
      let result = await history.append(log, shard, bytes, after);
      // Its last chunk is no longer kept.
      if (result.outcome === "refused") result = await history.append(log, shard, bytes, 0);
      if (result.outcome !== "stored") throw new Error(`the history took no chunk: ${JSON.stringify(result)}`);
      after = result.sequence;
      waiting = waiting.filter((each) => each.version > through);
    }
  };
}

/** A connection that reaches the streams of a `stadion dev`. */
export function connectAsServer(dev: Pick<Dev, "dir" | "connect">): Promise<NatsConnection> {
  const { keys } = readJsonFile<{ keys: ClusterKeys }>(identityFile(dev.dir))!;
  return dev.connect({ user: NATS_USERS.server, pass: keys.serverPassword });
}
