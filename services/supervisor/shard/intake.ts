/** A shard's subscriptions. What arrives is queued unread, so that a full queue can be refused at almost no cost. */
import { shardOf, type Address } from "../../../protocol/addresses.js";
import { readAllocationBody } from "../../../protocol/allocation-body.js";
import { decode, encode, encodingOf, type ReplyRoute } from "../../../protocol/codec.js";
import { failure, isFailure, type Failure } from "../../../protocol/errors.js";
import {
  EXPIRED_IN_QUEUE,
  MESSAGE_VERSION,
  readReportBatch,
  type Envelope,
  type ReadBatch,
} from "../../../protocol/messages/index.js";
import { hostOfSubject, hostTopics, subjects } from "../../../protocol/subjects.js";
import type { BusMessage, Cancel } from "../../lib/bus/index.js";
import type { SupervisorPorts } from "../ports.js";
import type { Delivery } from "../runtime/turn.js";

export interface IntakeParts {
  shard: number;
  ports: SupervisorPorts;
  /** Why the shard can take no more just now, if so. */
  busyBecause(isNewRequest: boolean): string | undefined;
  queue(work: () => void, bytes: number): void;
  deliver(delivery: Delivery, arrivedAt: number): void;
  refuse(route: ReplyRoute | undefined, refusal: Failure): void;
  receiveReports(host: string, batch: ReadBatch): void;
}

export class Intake {
  private readonly subscriptions = new Map<string, Cancel>();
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
    if (exists) return this.listen(subject, (message) => this.receiveAllocation(pool, message), true);
    this.subscriptions.get(subject)?.();
    this.subscriptions.delete(subject);
  }

  private listen(subject: string, handle: (message: BusMessage) => void, isPublic = false): void {
    if (!this.subscriptions.has(subject))
      this.subscriptions.set(subject, this.parts.ports.bus.subscribe(subject, handle, { drain: true, isPublic }));
  }

  /** "Busy" is the one answer that waits for no append: it promises nothing. */
  private admit(reply: ReplyRoute | undefined, bytes: number, work: (arrivedAt: number) => void): void {
    const { ports, busyBecause, queue } = this.parts;
    const why = busyBecause(reply !== undefined);
    if (why === undefined) {
      const arrivedAt = ports.clock.now();
      return queue(() => work(arrivedAt), bytes);
    }
    ports.observer?.refusedBusy?.();
    if (reply) ports.bus.publish(reply.subject, encode(failure("Busy", why), reply.encoding));
  }

  private receiveAllocation(to: Address<"Pool">, { data, reply: subject }: BusMessage): void {
    // Nobody would hear of the server. An answer aimed at this subject has no reply subject either.
    if (!subject) return;
    const reply = { subject, encoding: encodingOf(data) };
    this.admit(reply, data.length, (arrivedAt) => {
      const request = readAllocationBody(data, reply.encoding);
      if (isFailure(request)) return this.parts.refuse(reply, request);
      const { deadline = Infinity } = request;
      if (arrivedAt < deadline && deadline <= this.parts.ports.clock.now()) this.parts.refuse(reply, EXPIRED_IN_QUEUE);
      else
        this.parts.deliver({ to, from: "matchmaker", message: { type: "pool.allocate", request }, reply }, arrivedAt);
    });
  }

  private receiveEnvelope({ data, reply: subject }: BusMessage): void {
    const reply = subject ? { subject, encoding: encodingOf(data) } : undefined;
    this.admit(reply, data.length, (arrivedAt) => {
      const envelope = this.readEnvelope(data);
      if (isFailure(envelope)) this.parts.refuse(reply, envelope);
      else
        this.parts.deliver(
          { to: envelope.to, from: envelope.from, message: envelope.message, reply, sentIn: envelope.sentIn },
          arrivedAt,
        );
    });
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
