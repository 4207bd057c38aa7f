import { PULSE, type Pulse } from "../../../protocol/console.js";
import type { MemberHeartbeat } from "../../../protocol/messages/index.js";
import { counted } from "../../../protocol/words.js";
import { pause, type Cancel, type Clock } from "../../lib/bus/index.js";
import { KEPT_MS, type Gap } from "./series.js";

export interface PulsePorts {
  clock: Clock;
  shardCount: number;
  isConnected(): boolean;
  isLoaded(): boolean;
  /** A round trip to NATS. */
  ping(): Promise<unknown>;
  /** Writes to the journal, and reads up to that write. */
  sync(): Promise<unknown>;
}

/** When something was last heard: in the monitor's waking time, and by the clock. */
interface Moment {
  awake: number;
  now: number;
}

interface HeardShard {
  served: Moment;
  /** The supervisor that served it last. */
  by?: string;
  claimed: Moment;
  gaps: Gap[];
}

/** A gateway that has just started listens for a while before it calls anybody silent. */
const NEVER: Moment = { awake: 0, now: -Infinity };
/** Heartbeats show that NATS works, so it is pinged only when they are missing. */
const PING_AFTER_MS = 400;
/** A silence is blamed on others only while NATS has been heard this lately. */
const NATS_IN_DOUBT_MS = 1000;
const SYNC_EVERY_MS = 200;
/** The first page to ask waits this long for the journal's answer. */
const FIRST_SYNC_MS = 500;

const succeeds = (attempt: Promise<unknown>): Promise<boolean> =>
  attempt.then(
    () => true,
    () => false,
  );

/**
 * Judges whether this gateway's model is current, from what it hears. Silence is counted in waking time, so a gateway
 * that was busy or frozen itself reads what came meanwhile before it blames anybody.
 */
export class PulseMonitor {
  private awake = 0;
  private tickedAt: number;
  private nats = NEVER;
  private syncedAt = -Infinity;
  private readonly shards: HeardShard[];
  private pinging: Promise<void> | undefined;
  private syncing: Promise<void> | undefined;
  /** When the oldest write was sent that has not come back. It stays through writes that fail. */
  private unsynced: Moment | undefined;
  private stopTicking: Cancel = () => {};

  constructor(private readonly ports: PulsePorts) {
    this.shards = Array.from({ length: ports.shardCount }, () => ({ served: NEVER, claimed: NEVER, gaps: [] }));
    this.tickedAt = ports.clock.now();
    this.tick();
  }

  hear({ name, claimed, serving }: MemberHeartbeat): void {
    const moment = (this.nats = this.moment());
    for (const shard of claimed.flatMap((number) => this.shards[number] ?? [])) shard.claimed = moment;
    for (const shard of serving.flatMap((number) => this.shards[number] ?? [])) {
      // By the clock, since this gateway saw nothing while it was frozen either.
      const silentMs = shard.served === NEVER ? this.awake : moment.now - shard.served.now;
      if (silentMs >= PULSE.silenceMs) this.noteGap(shard, shard.served);
      [shard.served, shard.by] = [moment, name];
    }
  }

  /** The times in which a shard was not heard, the present one included. */
  gapsOf(number: number): Gap[] {
    const { served = NEVER, gaps = [] } = this.shards[number] ?? {};
    return [...gaps, ...this.silentOf([served, this.unsynced]).map((each) => this.gapSince(each))];
  }

  /** The journal is tried only while a page asks, so that an idle cluster stays idle. */
  async read(): Promise<Pulse> {
    const { clock } = this.ports;
    if (clock.now() - this.syncedAt >= SYNC_EVERY_MS) this.syncing ??= this.sync();
    if (!this.isConfirmed() && !this.cause()) await Promise.race([this.syncing, pause(clock, FIRST_SYNC_MS)]);
    const cause = this.cause();
    if (!cause) return { isLive: this.isConfirmed() };
    const moments = [...this.shards.map(({ served }) => served), this.unsynced ?? this.moment()];
    const ageMs = clock.now() - Math.min(...moments.map(({ now }) => now));
    return { isLive: false, cause, ageMs: Number.isFinite(ageMs) ? ageMs : undefined };
  }

  stop(): void {
    this.stopTicking();
  }

  /** By the clock, so not before a page's first write has come back, nor just after the gateway was frozen. */
  private isConfirmed(): boolean {
    const oldest = Math.min(this.syncedAt, ...this.shards.map(({ served }) => served.now));
    return this.ports.clock.now() - oldest < 2 * PULSE.silenceMs;
  }

  private cause(): string | undefined {
    if (!this.ports.isConnected()) return "the gateway answers, but it has no connection to NATS";
    const unserved = this.shards.filter(({ served }) => this.isSilent(served));
    if (unserved.length === 0 && this.silentOf([this.unsynced]).length === 0) return undefined;
    if (this.awake - this.nats.awake >= NATS_IN_DOUBT_MS) return "the gateway answers, but NATS does not answer it";
    if (!this.ports.isLoaded()) return "the gateway is still reading the journal";
    if (unserved.length === 0) return "the gateway and NATS answer, but a write to the journal has not come back";
    const unclaimed = unserved.filter(({ claimed }) => this.isSilent(claimed));
    if (unclaimed.length === this.shards.length) return "the gateway and NATS answer, but no supervisor is heard";
    const share = ({ length }: unknown[]): string => `${length} of ${counted(this.shards.length, "shard")}`;
    if (unclaimed.length === 0) return `supervisors are loading ${share(unserved)}`;
    const names = [...new Set(unclaimed.flatMap(({ by }) => by ?? []))].sort().join(", ");
    return `no supervisor is heard for ${share(unclaimed)}${names && `, last served by ${names}`}`;
  }

  private isSilent({ awake }: Moment): boolean {
    return this.awake - awake >= PULSE.silenceMs;
  }

  private silentOf(moments: (Moment | undefined)[]): Moment[] {
    return moments.filter((each): each is Moment => each !== undefined && this.isSilent(each));
  }

  private moment(): Moment {
    return { awake: this.awake, now: this.ports.clock.now() };
  }

  private gapSince({ now }: Moment): Gap {
    const { clock } = this.ports;
    return { from: clock.wall() - (clock.now() - now), to: clock.wall() };
  }

  private noteGap(shard: HeardShard, since: Moment): void {
    const gap = this.gapSince(since);
    shard.gaps = [...shard.gaps.filter(({ to }) => gap.to - to < KEPT_MS), gap];
  }

  private async ping(): Promise<void> {
    if (await succeeds(this.ports.ping())) this.nats = this.moment();
    this.pinging = undefined;
  }

  private async sync(): Promise<void> {
    const sent = (this.unsynced ??= this.moment());
    const hasComeBack = await succeeds(this.ports.sync());
    this.syncing = undefined;
    if (!hasComeBack) return;
    if (this.isSilent(sent)) for (const shard of this.shards) this.noteGap(shard, sent);
    [this.syncedAt, this.unsynced] = [this.ports.clock.now(), undefined];
  }

  private tick(): void {
    const { clock } = this.ports;
    this.awake += Math.min(clock.now() - this.tickedAt, 2 * PULSE.tickMs);
    this.tickedAt = clock.now();
    if (this.awake - this.nats.awake >= PING_AFTER_MS) this.pinging ??= this.ping();
    // The page that asked may have gone, and the gap must still end.
    if (this.unsynced) this.syncing ??= this.sync();
    this.stopTicking = clock.after(PULSE.tickMs, () => this.tick());
  }
}
