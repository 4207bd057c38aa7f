/** Reads what hosts send. One invalid entry is left out, with a reason, and the rest of its message counts. */
import { z } from "zod";
import {
  hostHeartbeatSchema,
  orphanSchema,
  reportBatchSchema,
  serverReportSchema,
  type HostHeartbeat,
  type ReportBatch,
  type ServerReport,
} from "./host-reports.js";

const PROBLEM_LENGTH_MAX = 300;

export interface UnreadEntry {
  /** Absent if not even that can be read. */
  uid?: string;
  problem: string;
}

export interface ReadBatch extends ReportBatch {
  unread?: UnreadEntry[];
}

function problemOf({ issues: [issue] }: z.ZodError): string {
  return `${issue?.path.map(String).join(".") || "the message"}: ${issue?.message}`.slice(0, PROBLEM_LENGTH_MAX);
}

const entries = z.array(z.unknown()).optional().catch([undefined]);
const looseBatchSchema = reportBatchSchema.extend({
  acknowledged: entries,
  reports: entries,
  settled: entries,
  unclaimed: entries,
  orphans: entries,
});
const namedSchema = z.object({ server: z.object({ uid: z.string().max(253) }) });
/** No later report follows an end, so its record would stay for ever if this much were not taken. */
const endSchema = serverReportSchema
  .pick({ server: true, attempt: true })
  .extend({ phase: z.enum(["ended", "refused"]) });

/** The batch, or what is wrong with it as a whole. */
export function readReportBatch(body: unknown): ReadBatch | string {
  const whole = reportBatchSchema.safeParse(body);
  if (whole.success) return whole.data;
  const loose = looseBatchSchema.safeParse(body);
  if (!loose.success) return problemOf(loose.error);

  const unread: UnreadEntry[] = [];
  const valid = <Entry>(schema: z.ZodType<Entry>, list: unknown[] = []): Entry[] =>
    list.flatMap((entry) => schema.safeParse(entry).data ?? []);
  const readReport = (entry: unknown): ServerReport | [] => {
    const report = serverReportSchema.safeParse(entry);
    if (report.success) return report.data;
    const problem = problemOf(report.error);
    const end = endSchema.safeParse(entry).data;
    if (end)
      return { ...end, fault: { code: "UnreadableReport", message: `its host's last report is invalid (${problem})` } };
    unread.push({ uid: namedSchema.safeParse(entry).data?.server.uid, problem });
    return [];
  };
  const reports = loose.data.reports?.flatMap(readReport);
  for (const entry of loose.data.orphans ?? []) {
    const { error } = orphanSchema.safeParse(entry);
    const uid = z.object({ report: namedSchema }).safeParse(entry).data?.report.server.uid;
    if (error) unread.push({ uid, problem: problemOf(error) });
  }
  const settled = reportBatchSchema.shape.settled.safeParse(loose.data.settled);
  if (settled.error) unread.push({ problem: problemOf(settled.error) });
  return {
    ...loose.data,
    settled: settled.data,
    acknowledged: valid(z.number(), loose.data.acknowledged),
    unclaimed: valid(z.string(), loose.data.unclaimed),
    orphans: valid(orphanSchema, loose.data.orphans),
    reports,
    unread,
  };
}

const { shape } = hostHeartbeatSchema;
const validEntries = <Value>(schema: z.ZodType<Value>): z.ZodType<Record<string, Value>> =>
  z
    .record(z.string(), z.unknown())
    .catch({})
    .transform((record) =>
      Object.fromEntries(Object.entries(record).filter(([, value]) => schema.safeParse(value).success)),
    ) as z.ZodType<Record<string, Value>>;
/** An amount that cannot be read counts as none, so that nothing is placed on the strength of it. */
const looseRoom = z.object({
  ports: validEntries(shape.servers),
  cpuMillis: z.number().optional().catch(0),
  memoryBytes: z.number().optional().catch(0),
  storageBytes: z.number().optional().catch(0),
});
const looseHeartbeatSchema = hostHeartbeatSchema.extend({
  version: shape.version.catch(""),
  runtime: shape.runtime.catch("unknown"),
  address: shape.address.catch(undefined),
  labels: validEntries(z.string()),
  addedLabels: validEntries(z.string()).optional(),
  // The agent still refuses what it cannot honour.
  abilities: shape.abilities.catch(undefined),
  capacity: looseRoom.catch({ ports: {} }),
  free: looseRoom.catch({ ports: {} }),
  machine: shape.machine.catch(undefined),
  servers: shape.servers.catch(0),
  heldServers: shape.heldServers.catch(0),
  shards: z
    .array(z.unknown())
    .catch([])
    .transform((shards) => shards.filter((shard) => typeof shard === "number")),
  drainDeadline: shape.drainDeadline.catch(undefined),
  problem: shape.problem.catch(undefined),
  retirement: shape.retirement.catch(undefined),
  spotNotice: shape.spotNotice.catch(undefined),
  spotProblem: shape.spotProblem.catch(undefined),
  ping: shape.ping.catch(undefined),
});

/** The heartbeat, or why it does not even show that its agent runs. */
export function readHeartbeat(body: unknown): HostHeartbeat | string {
  const whole = hostHeartbeatSchema.safeParse(body);
  if (whole.success) return whole.data;
  const loose = looseHeartbeatSchema.safeParse(body);
  return loose.success ? { ...loose.data, unread: problemOf(whole.error) } : problemOf(loose.error);
}
