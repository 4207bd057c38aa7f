import type { NatsConnection } from "nats";
import { FORMAT_VERSION } from "../../protocol/format.js";
import {
  changeLeader,
  ensureJournal,
  findDamage,
  findLostEnds,
  inspectJournal,
  JOURNAL_GONE,
  raiseFormat,
  type JournalGuards,
  type JournalInfo,
  type Progress,
} from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import { mayHaveEarlierServers, nameEarlierServers } from "./earlier-release.js";
import type { ServerSettings } from "./settings.js";

/** Why the journal may not be served. A loss does not go away by waiting. */
export interface Obstacle {
  problem: string;
  isLoss?: boolean;
}

export interface CheckParts extends JournalGuards {
  nats: NatsConnection;
  system: NatsConnection | undefined;
  settings: ServerSettings;
  log: Logger;
}

/** Longer than a server takes to reconnect after a NATS node has restarted. */
const EARLIER_SERVERS_GONE_MS = 2000;
const ONE_NODE = ". If only one NATS node's disk was at fault, stop that node and empty its store";
const CHANGE_LEADER_MS = 2000;
const READ_AGAIN_MS = 30_000;

/** Decides whether the journal that NATS has is the cluster's, whole, and this release's to write. */
export class JournalChecks {
  /** The era of a journal that this server or another has read whole. */
  wholeEra: number | undefined;
  private noEarlierServersSince: number | undefined;
  private damage: { era: number; problem: string; at: number; sightings: number } | undefined;
  /** Where it last compared each shard's end: see `placeOf`. */
  private comparedOn: string | undefined;
  private leaderChanges = { count: 0, at: -Infinity };

  constructor(private readonly parts: CheckParts) {}

  /** Makes the journal of a new cluster, and raises the format of an earlier release's. Rejects if NATS does not answer. */
  async check(servedEra: number | undefined): Promise<JournalInfo | Obstacle> {
    const { nats, witness, health } = this.parts;
    const witnessed = witness.progress;
    const journal = await inspectJournal(nats);
    if (!journal) return this.makeIfNew(witnessed);
    health.noteJournal(journal);
    if (journal.isRestoring) return { problem: "waiting for a restore to finish: if it was cut short, run it again" };
    const isEarlier = journal.format < FORMAT_VERSION;
    const inUse = isEarlier && (await this.findEarlierServers());
    if (inUse) return inUse;
    const loss = this.findImpostor(journal, witnessed) ?? (await this.findLoss(journal, witnessed, servedEra));
    await this.avoidDamagedLeader(journal, loss !== undefined);
    if (loss) return this.lossOf(loss + (journal.stream.config.num_replicas > 1 ? ONE_NODE : ""), "what is left of it");
    return isEarlier ? this.upgrade(journal) : journal;
  }

  /** A leader answers from its own copy, and the others may be whole. */
  private async avoidDamagedLeader({ stream }: JournalInfo, hasLoss: boolean): Promise<void> {
    const isOdd = stream.cluster?.leader !== undefined && stream.cluster.leader === this.parts.health.oddReplica.name;
    const { count, at } = this.leaderChanges;
    if (!isOdd && !hasLoss) this.leaderChanges = { count: 0, at };
    const isWanted = isOdd || (hasLoss && count < stream.config.num_replicas - 1);
    if (!isWanted || performance.now() - at < CHANGE_LEADER_MS) return;
    this.leaderChanges = { count: count + 1, at: performance.now() };
    await changeLeader(this.parts.nats);
  }

  /** It changes when a lone node has restarted, and when another replica leads. */
  private placeOf({ stream }: JournalInfo): string {
    return `${this.parts.nats.info?.server_id}/${stream.cluster?.leader}`;
  }

  private lossOf(what: string, kept: string): Obstacle {
    const { targetFlag } = this.parts.settings;
    const problem =
      `${what}. Nothing is served or changed, and matches play on. To go on from your latest backup, run ` +
      `\`stadion restore FILE --replace ${targetFlag}\`. To go on with ${kept}, save that with ` +
      `\`stadion salvage NEW_FILE ${targetFlag}\`, and restore it.`;
    return { problem, isLoss: true };
  }

  private async makeIfNew(witnessed: Progress | undefined): Promise<JournalInfo | Obstacle> {
    const { nats, settings } = this.parts;
    if (witnessed || settings.expectsJournal || (await mayHaveEarlierServers(nats))) {
      const what = `${JOURNAL_GONE}: if its store was moved or is not mounted, put it back and restart NATS`;
      return this.lossOf(what, "an empty cluster");
    }
    await ensureJournal(nats, settings.journal);
    // Another server may have been the one to make it.
    return this.check(undefined);
  }

  private findImpostor({ era, isRestored }: JournalInfo, witnessed: Progress | undefined): string | undefined {
    if (!witnessed?.era || era === witnessed.era || (era > witnessed.era && isRestored)) return undefined;
    const day = (time: number): string => new Date(time).toISOString();
    return `NATS holds a journal made at ${day(era)}, but this cluster's was made at ${day(witnessed.era)}`;
  }

  private async findLoss(
    journal: JournalInfo,
    witnessed: Progress | undefined,
    servedEra: number | undefined,
  ): Promise<string | undefined> {
    const { nats, witness } = this.parts;
    const { era } = journal;
    const progress = witnessed?.era === era ? witnessed : { era, sequences: [] };
    if (this.wholeEra !== era) return this.readWhole(journal, progress);
    const node = this.placeOf(journal);
    if (witness.isContradicted) [this.comparedOn, witness.isContradicted] = [undefined, false];
    const mayBeShort = node !== this.comparedOn || journal.stream.state.last_seq < Math.max(0, ...progress.sequences);
    const loss = servedEra !== era || mayBeShort ? await findLostEnds(nats, journal, progress) : undefined;
    this.comparedOn = loss ? undefined : node;
    return loss;
  }

  private async readWhole(journal: JournalInfo, progress: Progress): Promise<string | undefined> {
    const { era, stream } = journal;
    const known = this.damage?.era === era ? this.damage : undefined;
    // Each reading is served by one replica, and the others may be whole.
    const isCertain = known && known.sightings > 2 * (stream.config.num_replicas - 1);
    if (isCertain && performance.now() - known.at < READ_AGAIN_MS) return known.problem;
    const problem = await findDamage(this.parts.nats, journal, progress);
    if (problem) {
      this.damage = { era, problem, at: performance.now(), sightings: (known?.sightings ?? 0) + 1 };
      return this.readWhole(journal, progress);
    }
    [this.wholeEra, this.comparedOn, this.damage] = [era, undefined, undefined];
    return undefined;
  }

  private async findEarlierServers(): Promise<Obstacle | undefined> {
    const { nats, system, settings } = this.parts;
    if (await mayHaveEarlierServers(nats)) {
      this.noEarlierServersSince = undefined;
      const others = `servers of an earlier release${await nameEarlierServers(system)}`;
      const remedy = "install this release on the rest and restart them, without waiting for this one to be ready";
      return { problem: `${others} still use the journal, so this server writes nothing: ${remedy}` };
    }
    this.noEarlierServersSince ??= performance.now();
    if (!settings.dev && performance.now() - this.noEarlierServersSince < EARLIER_SERVERS_GONE_MS) {
      throw new Error("making sure that no server of an earlier release is left");
    }
    return undefined;
  }

  private async upgrade(journal: JournalInfo): Promise<JournalInfo> {
    const { nats, log } = this.parts;
    const raised = await raiseFormat(nats, journal.era);
    log.info(`raised the journal from format ${journal.format} to ${FORMAT_VERSION}, which earlier releases refuse`);
    return raised;
  }
}
