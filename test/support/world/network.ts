import type { Bus, BusMessage } from "../../../services/lib/bus/index.js";
import type { Process, VirtualClock } from "./clock.js";

/** Shares from 0 to 1. A `late` message takes up to `lateMs`, and so overtakes or is overtaken. */
export interface Faults {
  drop: number;
  repeat: number;
  late: number;
  lateMs: number;
}

export const NO_FAULTS: Faults = { drop: 0, repeat: 0, late: 0, lateMs: 0 };

interface Subscription {
  process: Process;
  tokens: string[];
  queue?: string;
  handle(message: BusMessage): void;
}

function matches(pattern: string[], tokens: string[]): boolean {
  for (const [index, token] of pattern.entries()) {
    if (token === ">") return tokens.length > index;
    if (token !== "*" && token !== tokens[index]) return false;
  }
  return pattern.length === tokens.length;
}

export class Network {
  faults: Faults = NO_FAULTS;
  /** Return true to drop a message. */
  intercept: ((message: BusMessage) => boolean | void) | undefined;
  private readonly subscriptions = new Set<Subscription>();

  constructor(private readonly random: () => number) {}

  /** How long each copy of one message takes: no copies if it is lost. */
  delays(): number[] {
    const { drop, repeat, late, lateMs } = this.faults;
    const delay = (): number => (this.random() < late ? this.random() * lateMs : 1);
    if (this.random() < drop) return [];
    return this.random() < repeat ? [delay(), delay()] : [delay()];
  }

  /** A request to JetStream, which may be lost, be carried out twice or late, or lose its answer. */
  request<Result>(
    process: Process,
    server: { clock: VirtualClock; timeoutMs: number; isAway(): boolean },
    serve: () => Result,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const cancelTimeout = process.after(server.timeoutMs, () => reject(new Error("timeout")));
      if (process.isDead || process.isCutOff) return;
      for (const delay of this.delays()) {
        server.clock.after(delay, () => {
          if (server.isAway()) return;
          const result = serve();
          const [back] = this.delays();
          if (back === undefined || process.isCutOff) return;
          process.after(back, () => {
            cancelTimeout();
            resolve(result);
          });
        });
      }
    });
  }

  /** Returns whether anybody listens. */
  publish(from: Process, message: BusMessage): boolean {
    if (from.isDead || from.isCutOff || this.intercept?.(message)) return true;
    const tokens = message.subject.split(".");
    const copy = { ...message, data: Buffer.from(message.data) };
    const hearers: Subscription[] = [];
    const queues = new Map<string, Subscription[]>();
    for (const subscription of this.subscriptions) {
      const { process, queue } = subscription;
      if (process.isDead) this.subscriptions.delete(subscription);
      if (process.isDead || !matches(subscription.tokens, tokens)) continue;
      if (queue) queues.set(queue, [...(queues.get(queue) ?? []), subscription]);
      else hearers.push(subscription);
    }
    for (const members of queues.values()) hearers.push(members[Math.floor(this.random() * members.length)]!);
    for (const subscription of hearers) {
      const { process } = subscription;
      for (const delay of this.delays()) {
        process.after(
          delay + from.distanceMs + process.distanceMs,
          () => !process.isCutOff && this.subscriptions.has(subscription) && subscription.handle(copy),
        );
      }
    }
    return hearers.length > 0;
  }

  /** Of the subscriptions with one `queue`, one gets each message. */
  subscribe(process: Process, subject: string, handle: Subscription["handle"], queue?: string): () => void {
    const subscription = { process, tokens: subject.split("."), handle, queue };
    this.subscriptions.add(subscription);
    return () => void this.subscriptions.delete(subscription);
  }

  busOf(process: Process): Bus {
    return {
      publish: (subject, data) => void this.publish(process, { subject, data }),
      subscribe: (subject, handle) => this.subscribe(process, subject, handle),
    };
  }
}
