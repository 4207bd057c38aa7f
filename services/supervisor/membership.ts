import { assignShards } from "../../actors/shard/assignment.js";
import type { MemberHeartbeat } from "../../protocol/messages/index.js";

export const MEMBER_HEARTBEAT_MS = 250;
const BEATS_MISSED_MAX = 7;
/** A supervisor that has just started, or woken, listens this long before it trusts its list of members. */
const BEATS_TO_SETTLE = 3;
const GAP_MS = 1500;

/**
 * Who should own each shard. Time here is counted in the supervisor's own heartbeats, heard back through NATS, so one
 * that is frozen or cut off declares nobody dead. Safety never rests on any of this: the journal's fence decides.
 */
export class Membership {
  private readonly members = new Map<string, { heartbeat: MemberHeartbeat; missed: number }>();
  private beatsHeard = 0;
  private heardAt = -Infinity;
  private assignment: { of: string; owners: (string | undefined)[] } | undefined;

  constructor(
    private readonly id: string,
    private readonly shardCount: number,
    private readonly alone: boolean,
  ) {}

  get others(): MemberHeartbeat[] {
    return [...this.members].flatMap(([id, { heartbeat }]) => (id === this.id ? [] : heartbeat));
  }

  isSettled(now: number): boolean {
    return now - this.heardAt < GAP_MS && (this.alone || this.beatsHeard >= BEATS_TO_SETTLE);
  }

  /** Returns true for one of this supervisor's own regular heartbeats. */
  hear(heartbeat: MemberHeartbeat, now: number): boolean {
    const isGone = heartbeat.leaving && heartbeat.claimed.length === 0;
    if (isGone) this.members.delete(heartbeat.id);
    else this.members.set(heartbeat.id, { heartbeat, missed: 0 });
    // Heartbeats that come in a burst, as after a freeze, count as one.
    if (heartbeat.id !== this.id || now - this.heardAt < MEMBER_HEARTBEAT_MS * 0.8) return false;
    this.beatsHeard = now - this.heardAt < GAP_MS ? this.beatsHeard + 1 : 1;
    this.heardAt = now;
    for (const [id, member] of this.members)
      if (id !== this.id && ++member.missed > BEATS_MISSED_MAX) this.members.delete(id);
    return true;
  }

  /** The id of the member that should own each shard. */
  owners(): (string | undefined)[] {
    const willing = [...this.members.values()].flatMap(({ heartbeat }) => (heartbeat.leaving ? [] : heartbeat));
    const of = willing
      .map(({ id }) => id)
      .sort()
      .join();
    if (this.assignment?.of !== of) this.assignment = { of, owners: assignShards(willing, this.shardCount) };
    return this.assignment.owners;
  }
}
