import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection } from "nats";
import { shardOf } from "../../../protocol/addresses.js";
import { backOffMs } from "../../../protocol/back-off.js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { encodeBatch, FORMAT_VERSION, type StoredRecord } from "../../../protocol/records/index.js";
import {
  createJournal,
  deleteJournal,
  findLostEnds,
  inspectJournal,
  natsJournal,
  openRestoredJournal,
  STREAM,
  type JournalInfo,
  type Progress,
  type ShardJournal,
} from "../journal/index.js";
import { auditOfRestore } from "./audit.js";
import { planCredentials, type CredentialPlan } from "./credentials.js";
import type { Backup } from "./file.js";
import { packRecords } from "./pack.js";
import { takeBackup } from "./snapshot.js";

export interface RestoreOptions {
  replicas: number;
  /** Discard a journal that exists. One that an unfinished restore left is discarded anyway. */
  replace: boolean;
  /** How long each step goes on trying. The default outlasts a NATS election. */
  patienceMs?: number;
  /** How far the present journal is known to have got. */
  witnessed?: Progress;
  /** Who restores, for the audit log. */
  by?: string;
}

export interface RestorePlan extends CredentialPlan {
  /** The journal that would be discarded, with what it holds, or else why that cannot be read. */
  replaced?: { era: number; contents?: Backup; problem?: string };
}

const PATIENCE_MS = 60_000;
const BACK_OFF = { firstMs: 50, maxMs: 250 };
/**
 * The lost journal went on after the backup, and clients hold its versions. The new one starts beyond what that can
 * have reached, so that an old version is refused as stale and never taken for a new one.
 */
const SEQUENCE_GAP = { perMs: 5, most: 2 ** 36 };

async function withRetries<Value>(what: string, patienceMs: number, attempt: () => Promise<Value>): Promise<Value> {
  const giveUpAt = Date.now() + patienceMs;
  for (let failures = 0; ; await sleep(backOffMs(BACK_OFF, failures++))) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof StadionError) throw error;
      if (Date.now() < giveUpAt) continue;
      // NATS 2.10 can leave a node out of an empty cluster's first election, and never counts it afterwards.
      const remedy = "check NATS' health and disks, restart its nodes if all are well, and restore again";
      throw new StadionError("Unavailable", `could not ${what} (${messageOf(error)}): ${remedy}`);
    }
  }
}

function journalExists(era: number): StadionError {
  const what = `NATS already holds a journal (the stream ${STREAM}, made ${new Date(era).toISOString()})`;
  return new StadionError("AlreadyExists", `${what}: give --replace to discard it and all that it holds`);
}

/** Waits out an election. */
export function awaitJournal(nats: NatsConnection, patienceMs = PATIENCE_MS): Promise<JournalInfo | undefined> {
  return withRetries("look for a journal", patienceMs, () => inspectJournal(nats));
}

/** A journal that has lost its end may have lost a revocation, so it must not pass for the latest state. */
async function readWhole(nats: NatsConnection, journal: JournalInfo, witnessed: Progress | undefined): Promise<Backup> {
  const damage = witnessed?.era === journal.era && (await findLostEnds(nats, journal, witnessed));
  if (damage) throw new Error(damage);
  return takeBackup(nats, journal);
}

/** What a restore would do. It writes nothing. */
export async function planRestore(
  nats: NatsConnection,
  backup: Backup,
  { patienceMs = PATIENCE_MS, witnessed }: Pick<RestoreOptions, "patienceMs" | "witnessed"> = {},
): Promise<RestorePlan> {
  const old = await awaitJournal(nats, patienceMs);
  if (!old || old.isRestoring) return planCredentials(backup, undefined);
  const read = await readWhole(nats, old, witnessed).then(
    (contents) => ({ contents }),
    (error: unknown) => ({ contents: undefined, problem: messageOf(error) }),
  );
  return { ...planCredentials(backup, read.contents), replaced: { era: old.era, ...read } };
}

async function makeJournal(nats: NatsConnection, backup: Backup, options: RestoreOptions): Promise<JournalInfo> {
  const old = await inspectJournal(nats);
  if (old && !old.isRestoring && !options.replace) throw journalExists(old.era);
  if (old) await deleteJournal(nats);
  const gap = Math.min(Math.max(0, Date.now() - backup.takenAt) * SEQUENCE_GAP.perMs, SEQUENCE_GAP.most);
  return createJournal(nats, {
    shardCount: backup.shardCount,
    replicas: options.replicas,
    // Hosts ignore an earlier era than they have heard, whatever this machine's clock says.
    era: Math.max(Date.now(), backup.era + 1, (old?.era ?? 0) + 1),
    firstSequence: Math.max(backup.sequence + gap, old?.stream.state.last_seq ?? 0) + 1,
    isRestoring: true,
  });
}

/**
 * A drain may have been taken back since the backup. Its deadline would end every match on the host at once, and its
 * retirement would remove the host. A spot notice that still stands comes again from the agent.
 */
function withPlainDrain(record: StoredRecord): StoredRecord {
  if (record.kind !== "Host") return record;
  const { drainDeadline, retire, ...rest } = record.data.spec;
  const { spotNotice, ...status } = record.data.status;
  const isPastRecall = record.state === "Stopping" || record.state === "Deleting";
  return { ...record, data: { ...record.data, spec: retire && isPastRecall ? { ...rest, retire } : rest, status } };
}

/** A backup knows neither which machines have come and gone since, nor which have since taken matches. */
function withMachinesInDoubt(record: StoredRecord): StoredRecord {
  if (record.kind !== "HostPool") return record;
  const machines = record.data.machines
    .filter(({ stage }) => stage !== "Requested")
    .map((machine) => (machine.stage === "Returning" ? machine : { ...machine, doubtedSince: Date.now() }));
  return { ...record, data: { ...record.data, machines } };
}

/** Since the backup, a caller may have had the same grant or joined the match, so it can no longer be given back. */
function withoutLoans(record: StoredRecord): StoredRecord {
  if (record.kind !== "GameServer" || !record.data.match?.loans) return record;
  return { ...record, data: { ...record.data, match: { ...record.data.match, loans: undefined } } };
}

/** The records of each shard, as new ones: sets first, since a reader makes sense of a server by its set. */
function recordsByShard({ records, shardCount }: Backup): StoredRecord[][] {
  const shards = Array.from({ length: shardCount }, (): StoredRecord[] => []);
  const isSet = ({ kind }: StoredRecord): boolean => kind === "GameServerSet";
  for (const record of [...records.filter(isSet), ...records.filter((other) => !isSet(other))]) {
    // Requests in progress are dropped: their callers have gone, so a grant would be lost.
    if (record.kind === "Waiter" || record.kind === "Ticket" || record.kind === "Route") continue;
    shards[shardOf(record, shardCount)]?.push({
      ...withoutLoans(withMachinesInDoubt(withPlainDrain(record))),
      version: 0,
      edited: 0,
      allocated: undefined,
    });
  }
  return shards;
}

async function append(
  journal: ShardJournal,
  shard: number,
  bytes: Uint8Array,
  id: string,
  after: number,
): Promise<number> {
  const result = await journal.append(shard, bytes, { id, after });
  if (result.outcome === "stored") return result.sequence;
  if (result.outcome === "unknown") throw new Error(result.problem);
  const last = await journal.last(shard);
  if (last?.id === id) return last.batch.sequence;
  throw new Error(`shard ${shard} refused a batch`);
}

/** Writes the backup into a new journal, which no server uses until the last record is in it. */
export async function restoreBackup(
  nats: NatsConnection,
  backup: Backup,
  options: RestoreOptions,
): Promise<JournalInfo & { plan: RestorePlan }> {
  const { patienceMs = PATIENCE_MS } = options;
  const plan = await planRestore(nats, backup, options);
  const records = [...backup.records.filter(({ kind }) => kind !== "Credential"), ...plan.credentials];
  if (options.by) records.push(auditOfRestore(options.by, backup, plan));
  const made = await withRetries("make the journal", patienceMs, () => makeJournal(nats, backup, options));
  const journal = natsJournal(nats, made);
  for (const [shard, ofShard] of recordsByShard({ ...backup, records }).entries()) {
    let [previous, oldest] = [0, 0];
    for (const rows of packRecords(ofShard)) {
      const header = { format: FORMAT_VERSION, shard, previous, oldest, owner: "restore", ownedSince: made.era };
      const [bytes, id] = [encodeBatch({ ...header, at: Date.now() }, rows), randomUUID()];
      previous = await withRetries("write to the journal", patienceMs, () =>
        append(journal, shard, bytes, id, previous),
      );
      oldest ||= previous;
    }
  }
  return { ...(await withRetries("open the journal", patienceMs, () => openRestoredJournal(nats, made.era))), plan };
}
