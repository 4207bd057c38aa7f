import type { NatsConnection } from "nats";
import type { HistoryBacklog } from "../../../protocol/cluster-health.js";
import { HISTORY_LOGS, PENDING_KINDS } from "../../../protocol/records/index.js";
import type { JournalGuards, JournalInfo } from "../../lib/journal/index.js";
import type { Logger } from "../../lib/log/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import { readAudit, type AuditQuery } from "./audit-log.js";
import { EndedMatches } from "./ended.js";
import { LogReader } from "./log/reader.js";
import { Matches } from "./matches.js";

/** `backlogs` is asked for with every probe, and a backlog can be long. */
const MEASURE_EVERY_MS = 1000;

/** What a gateway reads of the history. Its reads reject with a `StadionError`. */
export class ClusterHistory {
  readonly matches: Matches;
  readonly ended: EndedMatches;
  private readonly auditLog: LogReader;
  private measured: { at: number; backlogs: HistoryBacklog[] } | undefined;

  constructor(
    private readonly model: ReadModel,
    options: { nats: NatsConnection; journal: JournalInfo; log: Logger } & Partial<JournalGuards>,
    stopping: AbortSignal,
  ) {
    const { nats, journal, log, health } = options;
    const parts = { nats, log, stopping, isDiskFull: () => (health?.shortage()?.level ?? "short") !== "short" };
    const matchLog = new LogReader("matches", parts);
    this.auditLog = new LogReader("audit", parts);
    this.matches = new Matches(model, matchLog, journal.era);
    this.ended = new EndedMatches(model, matchLog, journal.era, stopping);
  }

  audit(query: AuditQuery): ReturnType<typeof readAudit> {
    return readAudit(this.model, this.auditLog, query);
  }

  /** What waits in the journal for each log. */
  backlogs(): HistoryBacklog[] {
    const at = performance.now();
    if (this.measured && at - this.measured.at < MEASURE_EVERY_MS) return this.measured.backlogs;
    const backlogs = HISTORY_LOGS.map((log) => {
      const backlog: HistoryBacklog = { log, waiting: 0, dropped: 0 };
      for (const { data } of this.model.list(PENDING_KINDS[log])) {
        if (data.entry.type === "gap") backlog.dropped += data.entry.gap.dropped;
        else backlog.waiting++;
        backlog.oldestAt = Math.min(backlog.oldestAt ?? Infinity, data.at);
      }
      return backlog;
    });
    this.measured = { at, backlogs };
    return backlogs;
  }
}
