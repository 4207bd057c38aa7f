import { HostDirectory } from "../../actors/host/directory.js";
import { decode, encode } from "../../protocol/codec.js";
import {
  HEARTBEAT_BYTES_MAX,
  MESSAGE_VERSION,
  readHeartbeat,
  type MemberHeartbeat,
} from "../../protocol/messages/index.js";
import { nameError } from "../../protocol/resources/index.js";
import { hostOfSubject, hostTopics, subjects } from "../../protocol/subjects.js";
import { pause, type BusMessage, type Cancel } from "../lib/bus/index.js";
import { MEMBER_HEARTBEAT_MS, Membership } from "./membership.js";
import type { SupervisorPorts, SupervisorSettings } from "./ports.js";
import { Load } from "./shard/load.js";
import { ReviewPace } from "./shard/review-pace.js";
import { ShardSlot } from "./shard/slot.js";

/** Shards that one supervisor has on the move at a time. Each move pauses its shard for a load. */
const MOVES_MAX = 4;
const BEATS_PER_TICK = 4;
const LEAVE_MS_MAX = 15_000;

/** Runs its share of the shards. It touches the world only through its ports. */
export class Supervisor {
  readonly slots: ShardSlot[];
  readonly load: Load;
  private readonly id: string;
  private readonly membership: Membership;
  private readonly directory: HostDirectory;
  private readonly cancels: Cancel[];
  private cancelBeat: Cancel | undefined;
  private cancelAnnouncement: Cancel | undefined;
  /** Shards given up that their next owner does not serve yet. */
  private readonly moving = new Set<number>();
  /** Shards that another may have fenced. An idle one learns that only by appending, also once its rival has let go. */
  private readonly disputed = new Set<number>();
  /** The member that was last heard to serve each shard. */
  private readonly servedBy = new Map<number, string>();
  private phase: "joining" | "member" | "leaving" | "stopped" = "joining";
  private beats = 0;

  constructor(
    private readonly ports: SupervisorPorts,
    private readonly settings: SupervisorSettings,
  ) {
    const { bus, journal } = ports;
    this.id = ports.newUid();
    this.load = new Load(settings.queuedMax, ports.clock);
    this.membership = new Membership(this.id, journal.shardCount, settings.alone);
    this.directory = new HostDirectory(settings.silence);
    const shared = { ports, settings, directory: this.directory, load: this.load, pace: new ReviewPace() };
    this.slots = Array.from(
      { length: journal.shardCount },
      (_none, shard) => new ShardSlot(shard, shared, () => this.announceSoon()),
    );
    this.cancels = [
      bus.subscribe(subjects.members, (message) => this.hearMember(message)),
      bus.subscribe(subjects.fromAnyHost(hostTopics.heartbeat), (message) => this.hearHost(message)),
    ];
    this.beat();
  }

  /** Every shard is served, here or elsewhere, as far as this supervisor can tell. */
  get isReady(): boolean {
    if (this.phase !== "member" || !this.membership.isSettled(this.ports.clock.now())) return false;
    const elsewhere = new Set(this.membership.others.flatMap(({ serving }) => serving));
    return this.slots.every(({ shard, state }) => state === "Serving" || elsewhere.has(shard));
  }

  /** Hands every shard over, a few at a time, and stops. */
  async leave(): Promise<void> {
    const { clock } = this.ports;
    if (this.phase === "stopped") return;
    this.phase = "leaving";
    this.announce();
    const giveUpAt = clock.now() + LEAVE_MS_MAX;
    while (this.slots.some((slot) => slot.isClaimed) && clock.now() < giveUpAt) {
      // Without NATS there is nobody to hand over to, and nothing to wait for.
      if (!this.membership.isSettled(clock.now()))
        for (const slot of this.slots) slot.send({ type: "shard.unassigned" });
      await pause(clock, 10);
    }
    for (const slot of this.slots) slot.stop();
    this.announce();
    this.stop();
  }

  /** Stops at once, as a crash would. */
  stop(): void {
    this.phase = "stopped";
    for (const cancel of [...this.cancels, this.cancelBeat, this.cancelAnnouncement]) cancel?.();
    for (const slot of this.slots) slot.stop();
  }

  private beat(): void {
    this.announce();
    this.cancelBeat = this.ports.clock.after(MEMBER_HEARTBEAT_MS, () => this.beat());
  }

  private announceSoon(): void {
    if (this.phase !== "stopped") this.cancelAnnouncement ??= this.ports.clock.after(0, () => this.announce());
  }

  private announce(): void {
    this.cancelAnnouncement?.();
    this.cancelAnnouncement = undefined;
    const shards = (keep: (slot: ShardSlot) => boolean): number[] => this.slots.filter(keep).map(({ shard }) => shard);
    const heartbeat: MemberHeartbeat = {
      v: MESSAGE_VERSION,
      id: this.id,
      name: this.settings.name,
      claimed: shards((slot) => slot.isClaimed),
      serving: shards((slot) => slot.isClaimed && slot.state === "Serving"),
      leaving: this.phase !== "member" || undefined,
    };
    this.ports.bus.publish(subjects.members, encode(heartbeat));
  }

  private hearMember({ data }: BusMessage): void {
    const now = this.ports.clock.now();
    const heartbeat = decode(data) as MemberHeartbeat;
    const isOwnBeat = this.membership.hear(heartbeat, now);
    this.noteMoves(heartbeat);
    if (isOwnBeat) this.onOwnBeat();
    // Out of touch, it has not heard who claimed what.
    if (!this.membership.isSettled(now)) {
      for (const { shard, isClaimed } of this.slots) if (isClaimed) this.disputed.add(shard);
      return;
    }
    if (this.phase === "joining") {
      this.phase = "member";
      this.announce();
    }
    this.rebalance(isOwnBeat);
  }

  private noteMoves({ id, serving }: MemberHeartbeat): void {
    const moved = serving.filter((shard) => this.servedBy.get(shard) !== id);
    for (const shard of moved) this.servedBy.set(shard, id);
    if (moved.length > 0) for (const { running } of this.slots) running?.hearOfMove();
  }

  private onOwnBeat(): void {
    for (const host of this.directory.listen(MEMBER_HEARTBEAT_MS)) {
      for (const { running } of this.slots) running?.observeHost(host, true);
    }
    // Spread over the second, so that the shards do not all append at once.
    this.beats++;
    for (const slot of this.slots) if ((slot.shard + this.beats) % BEATS_PER_TICK === 0) slot.tick();
  }

  private rebalance(mayProbe: boolean): void {
    const owners = this.membership.owners();
    const { others } = this.membership;
    const claimedElsewhere = new Set(others.flatMap(({ claimed }) => claimed));
    const servedElsewhere = new Set(others.flatMap(({ serving }) => serving));
    for (const shard of this.moving) {
      if (servedElsewhere.has(shard) || owners[shard] === this.id || owners[shard] === undefined)
        this.moving.delete(shard);
    }
    // A shard that cannot be loaded anywhere must not keep the others from moving.
    if (mayProbe && this.beats % (5 * BEATS_PER_TICK) === 0) this.moving.clear();

    for (const slot of this.slots) {
      const { shard, state } = slot;
      const isOurs = owners[shard] === this.id && this.phase === "member";
      const isContested = claimedElsewhere.has(shard);
      const isDisputed = isContested || this.disputed.has(shard);
      if (isContested && slot.isClaimed) this.disputed.add(shard);
      else if (!slot.isClaimed || (mayProbe && state === "Serving")) this.disputed.delete(shard);
      if (isOurs && state === "Elsewhere" && !isContested) slot.send({ type: "shard.assigned" });
      else if (isOurs && state === "Serving" && isDisputed && mayProbe) slot.running?.probe();
      else if (!isOurs && slot.isClaimed && state !== "HandingOver") {
        const isWanted = owners[shard] !== undefined || this.phase === "leaving";
        if (!isWanted || (state === "Serving" && !isContested && this.moving.size >= MOVES_MAX)) continue;
        if (owners[shard] !== undefined) this.moving.add(shard);
        slot.send({ type: "shard.unassigned" });
      }
    }
  }

  private hearHost({ subject, data }: BusMessage): void {
    const name = hostOfSubject(subject);
    const heartbeat =
      nameError(name) ??
      (data.length > HEARTBEAT_BYTES_MAX
        ? `it has more than ${HEARTBEAT_BYTES_MAX} bytes: use fewer labels`
        : readHeartbeat(decode(data)));
    if (typeof heartbeat === "string" || heartbeat.v > MESSAGE_VERSION) {
      const problem = typeof heartbeat === "string" ? heartbeat : "it is from a newer release";
      return this.ports.log.warn({ host: name, problem }, "a host's heartbeat cannot be read");
    }
    if (this.directory.isClaim(name, heartbeat)) {
      for (const { running } of this.slots) running?.hearClaim(name, heartbeat);
      return;
    }
    const before = this.directory.find(name);
    const [liveness, session] = [before?.liveness, before?.heartbeat?.session];
    const host = this.directory.hear(name, heartbeat);
    const hasChanged = host?.liveness !== liveness || session !== heartbeat.session;
    if (host) for (const { running } of this.slots) running?.observeHost(host, hasChanged);
  }
}
