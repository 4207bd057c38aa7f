import { Events, type Msg, type NatsConnection } from "nats";
import { decode } from "../../../protocol/codec.js";
import { failure, isFailure, messageOf, type Failure } from "../../../protocol/errors.js";
import type { AllocationReply } from "../../../protocol/messages/index.js";
import type { Cancel } from "./ports.js";
import { hasNoResponders, inboxOf } from "./requester.js";
import { systemPorts, type SenderPorts } from "./sender-ports.js";

/** Why a request is being sent again. */
export type Miss = "silence" | "no-responders" | "busy";

export interface Attempt {
  subject: string;
  payload: Uint8Array;
}

export interface AllocationCall {
  /** Makes each attempt. All must carry the same request id. `waitSeconds` is what is left of the wait. */
  compose(waitSeconds: number, miss?: Miss): Attempt;
  waitSeconds: number;
  /** Unix milliseconds. The attempts carry it, so that none takes a server after the sender has given up. */
  deadline: number;
  /** False passes `Busy` on to the caller. */
  retriesBusy: boolean;
}

export interface SentAllocation {
  /** Never rejects. Without an answer by the deadline, it is the failure `Unavailable`. */
  reply: Promise<AllocationReply>;
  /** Stops sending, and settles `reply` as `Unavailable`. */
  abandon(): void;
}

export interface AllocationSender {
  send(call: AllocationCall): SentAllocation;
  /** Abandons what is in flight. The connection stays open. */
  close(): void;
}

const RESEND_MS = 1000;
/** A waiting request is stored and survives a failover, so only a lost message needs these resends. */
const WAITING_RESEND_MS_MAX = 5000;
const BACK_OFF_MS_MIN = 4;
const BACK_OFF_MS_MAX = { "no-responders": 100, busy: 500 };
/** A server granted just before the deadline is on disk, and its answer on the way, a little after it. */
const LATE_ANSWER_MS = 1000;
/** How long a refusal is held back in case an earlier attempt, still on its way, takes a server. */
const STRAGGLER_MS = 300;

/** One request through all its attempts. Each attempt has its own reply subject, and all stay open. */
class Exchange {
  subject = "";
  private attempts = 0;
  private answers = 0;
  private misses = 0;
  private resendMs = RESEND_MS;
  private cancelTimer: Cancel | undefined;
  private miss: Miss = "silence";
  private busy: Failure | undefined;
  private readonly waitUntil: number;
  private readonly giveUpAt: number;

  constructor(
    private readonly nats: NatsConnection,
    private readonly ports: SenderPorts,
    private readonly replyPrefix: string,
    private readonly call: AllocationCall,
    private readonly settled: (reply: AllocationReply) => void,
  ) {
    const now = this.ports.clock.now();
    this.waitUntil = now + call.waitSeconds * 1000;
    this.giveUpAt = Math.max(now, call.deadline) + LATE_ANSWER_MS;
  }

  send(miss?: Miss): void {
    const now = this.ports.clock.now();
    if (miss && now >= this.call.deadline) return this.after(this.giveUpAt - now, () => this.giveUp());
    const waitSeconds = miss ? Math.max(0, Math.ceil((this.waitUntil - now) / 1000)) : this.call.waitSeconds;
    try {
      const { subject, payload } = this.call.compose(waitSeconds, miss);
      this.subject = subject;
      this.nats.publish(subject, payload, { reply: this.replyPrefix + ++this.attempts });
    } catch (error) {
      const isClosed = this.nats.isClosed() || this.nats.isDraining();
      return this.finish(failure(isClosed ? "Unavailable" : "Invalid", `could not send: ${messageOf(error)}`));
    }
    this.miss = "silence";
    if (waitSeconds === 0) return this.awaitAnswer(this.resendMs);
    // The wait's own refusal comes at its end, so silence means nothing until a little after that.
    this.awaitAnswer(Math.min(this.attempts * RESEND_MS, WAITING_RESEND_MS_MAX) + RESEND_MS / 2);
  }

  receive(attempt: number, message: Msg): void {
    this.answers++;
    const isLatest = attempt === this.attempts;
    if (hasNoResponders(message)) {
      return isLatest ? this.backOff("no-responders") : undefined;
    }
    const reply = readReply(message.data);
    if (!isFailure(reply) && reply.state === "Allocated") return this.finish(reply);
    // A refusal is not remembered, so the latest attempt may yet take a server: only its answer counts.
    if (!isLatest) return this.miss === "silence" ? this.awaitAnswer((this.resendMs *= 2)) : undefined;
    if (!isFailure(reply)) return this.refuse(reply);
    if (reply.error.code === "Unavailable") {
      // A gateway gave up, without learning what became of the attempt.
      this.answers--;
      return this.backOff("no-responders");
    }
    if (reply.error.code !== "Busy") return this.finish(reply);
    this.busy = reply;
    return this.call.retriesBusy ? this.backOff("busy") : this.giveUp();
  }

  finish(reply: AllocationReply): void {
    this.cancelTimer?.();
    this.settled(reply);
  }

  private refuse(reply: AllocationReply): void {
    if (this.answers >= this.attempts) return this.finish(reply);
    this.after(STRAGGLER_MS, () => this.finish(reply));
  }

  private giveUp(): void {
    // "Busy" promises that nothing was done, which is known only if every attempt was answered.
    if (this.busy && this.answers >= this.attempts) return this.finish(this.busy);
    const what = this.miss === "no-responders" ? "nobody listens on" : "no answer came from";
    const remedy = "check `stadion get shards` and NATS' health, then send the same request id again";
    this.finish(failure("Unavailable", `${what} ${this.subject}: ${remedy}`));
  }

  private awaitAnswer(milliseconds: number): void {
    this.after(Math.min(milliseconds, this.giveUpAt - this.ports.clock.now()), () => this.send("silence"));
  }

  private backOff(miss: Exclude<Miss, "silence">): void {
    this.miss = miss;
    const ceilingMs = Math.min(BACK_OFF_MS_MIN * 2 ** this.misses++, BACK_OFF_MS_MAX[miss]);
    this.after((ceilingMs * (1 + this.ports.random())) / 2, () => this.send(miss));
  }

  private after(milliseconds: number, run: () => void): void {
    this.cancelTimer?.();
    this.cancelTimer = this.ports.clock.after(Math.max(1, Math.ceil(milliseconds)), run);
  }
}

function readReply(bytes: Uint8Array): AllocationReply {
  try {
    const reply = decode(bytes) as Partial<Failure> & { state?: unknown };
    if (typeof reply.state === "string" || typeof reply.error?.code === "string") return reply as AllocationReply;
  } catch {
    // Answered below, like any other reply that is not ours.
  }
  return failure("Internal", "the reply is not an allocation's: check what else answers on this subject");
}

/**
 * Sends allocation requests until they are answered.
 *
 * `nats.request` would forget an attempt that timed out, and with it a grant that came late. It also captures a
 * stack for every reply, which costs more than the rest of a request.
 */
export function createAllocationSender(nats: NatsConnection, ports = systemPorts): AllocationSender {
  const inbox = `${inboxOf(nats)}.`;
  const exchanges = new Map<number, Exchange>();
  const abandoned = failure("Unavailable", "the request was abandoned before its answer came");
  let lastId = 0;
  let broken: Failure | undefined;

  function breakDown(reason: Failure): void {
    broken ??= reason;
    for (const exchange of exchanges.values()) exchange.finish(reason);
  }

  const subscription = nats.subscribe(`${inbox}*`, {
    callback(error, message) {
      if (error) return breakDown(failure("Forbidden", `this NATS user may not hear replies: ${error.message}`));
      const dash = message.subject.indexOf("-", inbox.length);
      const exchange = exchanges.get(Number(message.subject.slice(inbox.length, dash)));
      exchange?.receive(Number(message.subject.slice(dash + 1)), message);
    },
  });

  async function followConnection(): Promise<void> {
    for await (const { type, permissionContext } of nats.status()) {
      if (broken) return;
      for (const exchange of [...exchanges.values()]) {
        // What was on its way over the old connection is lost.
        if (type === Events.Reconnect) exchange.send("silence");
        else if (permissionContext?.subject === exchange.subject) {
          exchange.finish(failure("Forbidden", `this NATS user may not publish to ${exchange.subject}`));
        }
      }
    }
  }
  void followConnection();
  void nats.closed().then(() => breakDown(failure("Unavailable", "the NATS connection is closed")));

  return {
    send(call) {
      const id = ++lastId;
      const reply = new Promise<AllocationReply>((resolve) => {
        if (broken) return resolve(broken);
        const exchange = new Exchange(nats, ports, `${inbox}${id}-`, call, (answer) => {
          exchanges.delete(id);
          resolve(answer);
        });
        exchanges.set(id, exchange);
        exchange.send();
      });
      return { reply, abandon: () => exchanges.get(id)?.finish(abandoned) };
    },
    close() {
      breakDown(abandoned);
      if (!nats.isClosed()) subscription.unsubscribe();
    },
  };
}
