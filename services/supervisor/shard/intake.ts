/** A shard's subscriptions. A matchmaker's request is queued unread, so that a flood is refused at almost no cost. */
import { shardOf, type Address } from "../../../protocol/addresses.js";
import { readAllocationBody } from "../../../protocol/allocation-body.js";
import { decode, encode, encodingOf, type Encoding, type ReplyRoute } from "../../../protocol/codec.js";
import { failure, isFailure, type Failure } from "../../../protocol/errors.js";
import {
  EXPIRED_IN_QUEUE,
  MESSAGE_VERSION,
  readReportBatch,
  type Envelope,
  type ReadBatch,
} from "../../../protocol/messages/index.js";
import { hostOfSubject, hostTopics, subjects } from "../../../protocol/subjects.js";
import { TOO_MANY_LOAD_WAITS, type BusMessage, type Cancel, type Job, type LoadWaits } from "../../lib/bus/index.js";
import type { SupervisorPorts } from "../ports.js";
import type { Delivery } from "../runtime/turn.js";
import { laneOf, laneOfPool, type LaneName } from "./scheduler.js";

export const OVERLOADED = "more allocations come for this fleet or search than can be served in time; retry shortly";
const REFUSALS_KEPT_MAX = 16;
const NOT_ACROSS_CLUSTERS = failure(
  "Invalid",
  "multiClusterSetting.enabled is true, and a fleet's subject reaches only that fleet: " +
    `send the request to ${subjects.allocateInNamespace("NAMESPACE")}, and name the fleet in its selectors`,
  "multiClusterSetting.enabled",
);

export interface IntakeParts {
  shard: number;
  ports: SupervisorPorts;
  loadWaits: LoadWaits;
  /** Why the shard can take no more just now, if so. */
  busyBecause(lane: LaneName, isNewRequest: boolean): string | undefined;
  queue(lane: LaneName, job: Job): void;
  deliver(delivery: Delivery, arrivedAt: number): void;
  refuse(route: ReplyRoute | undefined, refusal: Failure): void;
  receiveReports(host: string, batch: ReadBatch): void;
}

export class Intake {
  /** How often each fleet's lane has answered Busy. Only fleets that exist are counted. */
  readonly refused = new Map<string, number>();
  private readonly subscriptions = new Map<string, Cancel>();
  /** Each reason's "Busy", encoded once. */
  private readonly refusals = new Map<string, Record<Encoding, Uint8Array>>();
  private isOpen = false;

  constructor(private readonly parts: IntakeParts) {}

  open(pools: Address<"Pool">[]): void {
    const { shard } = this.parts;
    this.isOpen = true;
    this.listen(subjects.actorsOfShard(shard), (message) => this.receiveEnvelope(message));
    this.listen(subjects.fromAnyHost(hostTopics.reports(shard)), (message) => this.receiveReports(message));
    for (const pool of pools) this.setPool(pool, true);
  }

  /** Messages that NATS has already sent still arrive. */
  close(): void {
    this.isOpen = false;
    for (const cancel of this.subscriptions.values()) cancel();
    this.subscriptions.clear();
  }

  setPool(pool: Address<"Pool">, exists: boolean): void {
    if (!this.isOpen || pool.name === "") return;
    const subject = subjects.allocateFromFleet(pool.namespace, pool.name);
    const lane = laneOfPool(pool.namespace, pool.name);
    if (exists) {
      this.refused.set(lane, this.refused.get(lane) ?? 0);
      return this.listen(subject, (message) => this.receiveAllocation(pool, lane, message), true);
    }
    this.refused.delete(lane);
    this.subscriptions.get(subject)?.();
    this.subscriptions.delete(subject);
  }

  private listen(subject: string, handle: (message: BusMessage) => void, isPublic = false): void {
    if (!this.subscriptions.has(subject))
      this.subscriptions.set(subject, this.parts.ports.bus.subscribe(subject, handle, { drain: true, isPublic }));
  }

  /** "Busy" is the one answer that waits for no append: it promises nothing. */
  private turnAway(why: string, lane: LaneName, reply: ReplyRoute | undefined, isPublic: boolean): void {
    const { ports } = this.parts;
    ports.observer?.refusedBusy?.();
    const count = this.refused.get(lane ?? "");
    if (lane && count !== undefined) this.refused.set(lane, count + 1);
    if (reply) ports.bus.publish(reply.subject, this.refusalFor(why)[reply.encoding], { isPublic });
  }

  private refusalFor(why: string): Record<Encoding, Uint8Array> {
    let refusal = this.refusals.get(why);
    if (refusal) return refusal;
    if (this.refusals.size >= REFUSALS_KEPT_MAX) this.refusals.clear();
    const busy = failure("Busy", why);
    // Copied, since the encoder's bytes hold on to its whole buffer.
    refusal = { json: encode(busy, "json"), msgpack: Uint8Array.from(encode(busy)) };
    this.refusals.set(why, refusal);
    return refusal;
  }

  private receiveAllocation(to: Address<"Pool">, lane: string, { data, reply: subject }: BusMessage): void {
    // Nobody would hear of the server. An answer aimed at this subject has no reply subject either.
    if (!subject) return;
    const reply: ReplyRoute = { subject, encoding: encodingOf(data) };
    const why = this.parts.busyBecause(lane, true);
    if (why) return this.turnAway(why, lane, reply, true);
    const { ports, queue, refuse, deliver } = this.parts;
    const arrivedAt = ports.clock.now();
    const work = (): void => {
      const request = readAllocationBody(data, reply.encoding);
      if (isFailure(request)) return refuse(reply, request);
      if (request.spec.multiClusterSetting) return refuse(reply, NOT_ACROSS_CLUSTERS);
      const { deadline = Infinity } = request;
      if (arrivedAt < deadline && deadline <= ports.clock.now()) return refuse(reply, EXPIRED_IN_QUEUE);
      if (request.waitLoadedSeconds !== undefined) {
        if (this.parts.loadWaits.refuses(lane)) return refuse(reply, TOO_MANY_LOAD_WAITS);
        reply.loadWait = { milliseconds: request.waitLoadedSeconds * 1000, isAnonymous: !request.requestId };
      }
      deliver({ to, from: "matchmaker", message: { type: "pool.allocate", request }, reply }, arrivedAt);
    };
    queue(lane, { bytes: data.length, work, turnAway: () => this.turnAway(OVERLOADED, lane, reply, true) });
  }

  /** It is read at once, since only its message tells an operator's request from a matchmaker's. */
  private receiveEnvelope({ data, reply: subject }: BusMessage): void {
    const reply: ReplyRoute | undefined = subject ? { subject, encoding: encodingOf(data) } : undefined;
    const envelope = this.readEnvelope(data);
    const lane = isFailure(envelope) ? undefined : laneOf(envelope.to, envelope.message);
    const why = this.parts.busyBecause(lane, reply !== undefined);
    if (why) return this.turnAway(why, lane, reply, false);
    const { ports, queue, refuse, deliver } = this.parts;
    const arrivedAt = ports.clock.now();
    const work = (): void => {
      if (isFailure(envelope)) return refuse(reply, envelope);
      const { to, from, message, sentIn } = envelope;
      const isAllocation = message.type === "pool.allocate" || message.type === "ticket.open";
      if (reply && isAllocation && message.request?.isInner) reply.isInner = true;
      deliver({ to, from, message, reply, sentIn }, arrivedAt);
    };
    const turnAway = reply && ((): void => this.turnAway(OVERLOADED, lane, reply, false));
    queue(lane, { bytes: data.length, work, turnAway });
  }

  private readEnvelope(data: Uint8Array): Envelope | Failure {
    const { shard, ports } = this.parts;
    try {
      const envelope = decode(data, encodingOf(data)) as Envelope;
      if (envelope.v > MESSAGE_VERSION) {
        return failure(
          "UnsupportedVersion",
          `the message has version ${envelope.v}, and this supervisor reads up to ${MESSAGE_VERSION}: upgrade it`,
        );
      }
      if (typeof envelope.message.type === "string" && shardOf(envelope.to, ports.journal.shardCount) === shard)
        return envelope;
    } catch {
      // Refused below.
    }
    return failure("Invalid", `send an envelope {v, to, from, message} whose address belongs to shard ${shard}`);
  }

  private receiveReports({ subject, data }: BusMessage): void {
    const host = hostOfSubject(subject);
    const batch = readReportBatch(decode(data));
    if (typeof batch !== "string" && batch.v <= MESSAGE_VERSION) return this.parts.receiveReports(host, batch);
    const problem = typeof batch === "string" ? batch : `it has version ${batch.v}: upgrade this supervisor`;
    this.parts.ports.log.warn({ host, problem }, "a host's report cannot be read");
  }
}
