import { z } from "zod";
import { FAILED_HOOKS_KEPT } from "../records/game-server.js";
import { PORTS_MAX } from "../resources/limits.js";
import { hostAbilitiesSchema } from "../resources/host-abilities.js";

/** Longer texts are cut. An agent cuts those that quote a manifest itself, to keep its batches small. */
export const REPORT_TEXT_LENGTH_MAX = 4096;

const count = z.number().int().nonnegative();
// Cut, not refused: a game chooses some of these, and a refusal would drop the reports of all its neighbours.
const text = z.string().overwrite((value) => value.slice(0, REPORT_TEXT_LENGTH_MAX));
const name = z.string().min(1).max(253);
const texts = z.record(z.string(), z.string());
// Counters are 64-bit in the SDK, so they may lie beyond the safe integers.
const amount = z.number();

/** An SDK call that changes the record. `ready` and `reserve` carry the allocations known when the game called. */
export const sdkCallSchema = z.discriminatedUnion("call", [
  z.object({ call: z.literal("ready"), allocations: count }),
  z.object({ call: z.literal("reserve"), allocations: count, seconds: amount }),
  z.object({ call: z.literal("allocate") }),
  /** With `exited` it is the keeper's word: the game has exited with 0, and the rest of its server takes longer. */
  z.object({ call: z.literal("shutdown"), exited: z.boolean().optional() }),
  /** The key has its `agones.dev/sdk-` prefix, and has been validated with it. */
  z.object({ call: z.literal("label"), key: text, value: z.string() }),
  /** A keeper of an earlier release does not say which allocations the game knew of. */
  z.object({ call: z.literal("annotation"), key: text, value: z.string(), allocations: count.optional() }),
  z.object({
    call: z.literal("updateCounter"),
    name: text,
    count: amount.optional(),
    capacity: amount.optional(),
    countDiff: amount.optional(),
  }),
  z.object({
    call: z.literal("updateList"),
    name: text,
    capacity: amount.optional(),
    values: z.array(z.string()).optional(),
  }),
  z.object({ call: z.literal("addListValue"), name: text, value: z.string() }),
  z.object({ call: z.literal("removeListValue"), name: text, value: z.string() }),
  z.object({ call: z.literal("playerConnect"), id: z.string() }),
  z.object({ call: z.literal("playerDisconnect"), id: z.string() }),
  z.object({ call: z.literal("playerCapacity"), capacity: amount }),
  /** The keeper's word: `spec.onAllocate` has ended for that allocation. */
  z.object({ call: z.literal("hookEnded"), allocations: count, failed: z.boolean() }),
  /** The last two are the keeper's word, from the answers to `spec.probe.query`. Not every game states its capacity. */
  z.object({ call: z.literal("playerCount"), count, capacity: count.optional() }),
  z.object({ call: z.literal("endEmpty"), allocations: count, seconds: count, wasJoined: z.boolean() }),
]);
export type SdkCall = z.infer<typeof sdkCallSchema>;

const serverRef = z.object({ namespace: name, name, pool: z.string().max(253), uid: name });
const reason = z.object({ code: name, message: text });

/** What a host's view has beside its state and its counts, for a record that is missing or was restored. */
const lastSeenSchema = z.object({
  labels: texts,
  annotations: texts,
  createdAt: count.optional(),
  matchId: count.optional(),
  loading: z
    .object({
      loaded: z.boolean().optional(),
      hooks: z.object({ ended: count, failed: z.array(count).max(FAILED_HOOKS_KEPT) }).optional(),
    })
    .optional(),
  reservedUntil: amount.optional(),
  counters: z.record(z.string(), z.object({ count: amount, capacity: amount })).optional(),
  lists: z.record(z.string(), z.object({ capacity: amount, values: z.array(z.string()) })).optional(),
  players: z.object({ count: amount, capacity: amount, ids: z.array(z.string()) }).optional(),
});
export type LastSeen = z.infer<typeof lastSeenSchema>;

export const serverReportSchema = z.object({
  server: serverRef,
  /** The start that this answers. 0 for a server that the agent does not know. */
  attempt: count,
  /** `accepted`: ports are taken. `running`: the game's process exists. `ended`: no process, and ports are free. */
  phase: z.enum(["refused", "accepted", "running", "ended"]),
  /** In the order of the spec's ports: the host port, or the container port under the policy None. */
  ports: z
    .array(z.object({ name: z.string().max(253), port: count }))
    .max(2 * PORTS_MAX)
    .optional(),
  /** Every step that the view does not show yet, in order, numbered from 1. */
  steps: z.array(z.object({ number: count, sdk: sdkCallSchema })).optional(),
  /**
   * Why it was refused, or what is wrong for good: HealthCheckFailed, StartFailed, Crashed, OOMKilled, ProcessMissing,
   * KeeperLost, StorageLimitExceeded, WrongPort. Absent when the game exited with code 0 or was stopped.
   */
  fault: reason.optional(),
  exit: z
    .object({
      code: z.number().optional(),
      signal: text.optional(),
      lastLines: text.optional(),
      wasStopped: z.boolean().optional(),
    })
    .optional(),
  /** Progress before the process starts, or what the runtime cannot honour. */
  note: text.optional(),
  /** The view that the host has. After a restore it may be ahead of the record. */
  seen: z.object({ revision: count, state: name, allocations: count, lastStep: count }).optional(),
  /** Only for an orphan, and for a view that may have come from an earlier journal. */
  lastSeen: lastSeenSchema.optional(),
});
export type ServerReport = z.infer<typeof serverReportSchema>;

export const orphanSchema = z.object({
  report: serverReportSchema,
  spec: z.unknown(),
  labels: texts,
  annotations: texts,
});
export type Orphan = z.infer<typeof orphanSchema>;

/** On the host's reports topic for one shard. Every part is optional, and they are applied in this order. */
export const reportBatchSchema = z.object({
  v: count,
  session: count,
  /** Of the last commands that the agent took from this shard. */
  era: count.optional(),
  /** The ids of command batches that were applied. */
  acknowledged: z.array(count).optional(),
  reports: z.array(serverReportSchema).optional(),
  /** Present when `reports` is one page, from 0, of the answer to a `sync`. */
  inventory: z.object({ id: count, page: count, pages: count }).optional(),
  /** In a brief inventory: the uid and the view's revision of each running server whose view shows all there is to report. */
  settled: z.array(z.tuple([name, count])).optional(),
  /** With an inventory: the uids of servers, of any shard, whose processes run while the host's folder has lost them. */
  unclaimed: z.array(name).optional(),
  orphans: z.array(orphanSchema).optional(),
});
export type ReportBatch = z.infer<typeof reportBatchSchema>;

/** An absent amount is unlimited. */
const room = z.object({
  /** Port numbers, by the name of their range. */
  ports: z.record(z.string(), count),
  cpuMillis: z.number().optional(),
  memoryBytes: z.number().optional(),
  /** Of the disk that has its data folder, less what servers request. */
  storageBytes: z.number().optional(),
});
export type Room = z.infer<typeof room>;

/** A host whose heartbeats have this problem counts as silent: its games cannot hear of an allocation. */
export const KEEPER_SILENT = "KeeperSilent";

/** Where an agent runs. A copy of its credential or its folder, started anywhere else, differs in one of the two. */
const claimSchema = z.object({
  /** Digests: of this boot of the machine, and of the folder's path. */
  boot: name,
  folder: name,
  /** Given by the Host when it admits this place, and higher than that of any place before. Absent until then. */
  term: count.optional(),
  /** The last session in which an agent on this folder was admitted. */
  follows: count,
});
export type HostClaim = z.infer<typeof claimSchema>;

/** On the host's verdict topic: the Host's answer to the claim of one session, or its last word to a retired agent. */
export type ClaimVerdict = { session: number } & ({ term: number } | { refusal: string } | { retired: number });

/** The machine goes at `time`. Its drain has the earlier `deadline`, so that games can stop and files be stored. */
const spotNoticeSchema = z.object({ action: name, time: z.iso.datetime(), deadline: z.iso.datetime() });
export type SpotNotice = z.infer<typeof spotNoticeSchema>;

export const HEARTBEAT_BYTES_MAX = 64 * 1024;

/** On the host's heartbeat topic: every second, and soon after its room or its settings change. */
export const hostHeartbeatSchema = z.object({
  v: count,
  /** Rises with every start of the agent. */
  session: count,
  /** Rises with every heartbeat of a session. */
  beat: count,
  version: text,
  runtime: name,
  /** A missing address is not a changed one. */
  address: text.optional(),
  labels: texts,
  /** Those that users set on the Host, which win. Absent from an agent of an earlier release, which takes none. */
  addedLabels: texts.optional(),
  /** Absent from a host that refuses no field: a simulated one, or one of an earlier release. */
  abilities: hostAbilitiesSchema.optional(),
  capacity: room,
  free: room,
  /** The size of its machine, where `capacity` is unlimited. */
  machine: z.object({ cpuMillis: count, memoryBytes: count }).optional(),
  servers: count,
  heldServers: count,
  /** The shards that have a server here, of any phase. */
  shards: z.array(count),
  cordoned: z.boolean(),
  draining: z.boolean(),
  emptying: z.boolean().optional(),
  /** The Host's `spec.drainDeadline`, as the agent last heard it. */
  drainDeadline: name.optional(),
  /** Why the host takes no server now: NotEnoughDisk or KeeperSilent. */
  problem: reason.optional(),
  /** The retirement that it has heard of. With `nothing` to wait for it is empty, and stays so until it hears otherwise. */
  retirement: z.object({ number: count, waitsFor: z.enum(["servers", "files", "nothing"]) }).optional(),
  /** While it has one, the host is drained until then at the latest, whatever it was told. */
  spotNotice: spotNoticeSchema.optional(),
  spotProblem: text.optional(),
  /** Its ping service, which listens unless it has a problem. */
  ping: z.object({ port: count, problem: text.optional() }).optional(),
  /** Absent under `dev`, and from agents of earlier releases. */
  claim: claimSchema.optional(),
});
export type HostHeartbeat = z.infer<typeof hostHeartbeatSchema> & {
  /** Added by the reader: what it had to leave out. */
  unread?: string;
};
