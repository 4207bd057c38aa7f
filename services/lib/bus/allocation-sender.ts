import { DebugEvents, ErrorCode, Events, type Msg, type NatsConnection } from "nats";
import { backOffMs, jittered } from "../../../protocol/back-off.js";
import { decode } from "../../../protocol/codec.js";
import { failure, isFailure, messageOf, type Failure } from "../../../protocol/errors.js";
import { EXPIRED_IN_QUEUE, type AllocationReply } from "../../../protocol/messages/index.js";
import type { AllocationStatus } from "../../../protocol/resources/index.js";
import { hasNoResponders, Inbox, type PendingRequest } from "./inbox.js";
import type { Cancel } from "./ports.js";
import { systemPorts, type SenderPorts } from "./sender-ports.js";

/** Why a request is being sent again. */
export type ResendCause = "silence" | "no-responders" | "busy";

export interface Attempt {
  subject: string;
  payload: Uint8Array;
}

export interface AllocationCall {
  /**
   * Makes each attempt. All must carry the same request id. `waitSeconds` is what is left of the wait, and `deadline`
   * is by the cluster's clock.
   */
  compose(waitSeconds: number, deadline: number, cause?: ResendCause): Attempt;
  waitSeconds: number;
  /** By our wall clock. The attempts carry it, so that none takes a server after the sender has given up. */
  deadline: number;
  /** False passes `Busy` on to the caller, unless an earlier attempt may yet take a server. */
  retriesBusy: boolean;
  /** How long each attempt asks for its answer to be held back, at most. */
  heldMs?: number;
  /** Whoever asked sends again after silence too, so our own resends can be few. */
  callerResends?: boolean;
}

export interface SentAllocation {
  /** Never rejects. Without an answer by the deadline, it is the failure `Unavailable`. */
  reply: Promise<AllocationReply>;
  /** Stops sending, and settles `reply` as `Unavailable`. Resolves once a waiting request has left its queue. */
  withdraw(): Promise<unknown>;
  /** Its caller has asked again. This makes one attempt now, and no refusal from before it is passed on. */
  renew(): void;
}

export interface AllocationSender {
  send(call: AllocationCall): SentAllocation;
  /** Abandons what is in flight. The connection stays open. */
  close(): void;
}

const RESEND_MS = 1000;
/** A waiting request is stored and survives a failover, so only a lost message needs these resends. */
const WAITING_RESEND_MS_MAX = 5000;
const BACK_OFF = {
  "no-responders": { firstMs: 4, maxMs: 100 },
  busy: { firstMs: 25, maxMs: 1000 },
  /** Grows with each answer that came too late, and is bounded by the deadline. */
  silence: { firstMs: RESEND_MS, maxMs: Infinity },
  /** Starts above the two seconds after which the typed client asks a gateway again. */
  behindCaller: { firstMs: 2.5 * RESEND_MS, maxMs: Infinity },
};
/** A server granted just before the deadline is on disk, and its answer on the way, a little after it. */
const LATE_ANSWER_MS = 1000;
/** How long a refusal is held back in case an earlier attempt, still on its way, takes a server. */
const HOLD_REFUSAL_MS = 300;

/** Nothing shows when a clock that was ahead has been put right, so the difference is measured anew this often. */
const CLOCK_LEAD_KEPT_MS = 60_000;

/** NATS also refuses a client that no gateway has vouched for, but only after a longer wait than this. */
const VERDICT_MS_MAX = 2000;
const CREDENTIAL_REFUSED = failure(
  "Forbidden",
  "NATS refuses this client's credential: it has been revoked, has expired, or is off since a restore. " +
    "See `stadion credential list`, and connect with a good token",
);

/** How far the cluster's clock was last seen to be ahead of ours. */
interface ClockLead {
  milliseconds: number;
  until: number;
}

/** One request through all its attempts. Each attempt has its own reply subject, and all stay open. */
class Exchange implements PendingRequest {
  subject = "";
  private attempts = 0;
  private answers = 0;
  private backOffs = 0;
  private lateAnswers = 0;
  private silences = 0;
  private renewedBy = 0;
  private cancelTimer: Cancel | undefined;
  private cause: ResendCause = "silence";
  private busy: Failure | undefined;
  private sentDeadline = 0;
  private awaitsLatest = false;
  private readonly wasLateFromStart: boolean;
  private readonly waitUntil: number;
  private readonly expiresAt: number;
  private readonly giveUpAt: number;

  constructor(
    private readonly nats: NatsConnection,
    private readonly ports: SenderPorts,
    private readonly lead: ClockLead,
    private readonly replySubject: (attempt: number) => string,
    private readonly call: AllocationCall,
    private readonly settled: (reply: AllocationReply) => void,
  ) {
    const now = this.ports.clock.now();
    this.waitUntil = now + call.waitSeconds * 1000;
    this.expiresAt = now + call.deadline - this.ports.clock.wall();
    this.wasLateFromStart = this.expiresAt <= now;
    this.giveUpAt = Math.max(now, this.expiresAt) + LATE_ANSWER_MS;
  }

  send(cause?: ResendCause): void {
    const now = this.ports.clock.now();
    if (cause && now >= this.expiresAt) return this.after(this.giveUpAt - now, () => this.giveUp());
    // Not rounded up: each resend would then make the wait longer.
    const waitSeconds = cause ? Math.max(0, Math.floor(this.waitUntil - now)) / 1000 : this.call.waitSeconds;
    try {
      this.sentDeadline = this.call.deadline + (now < this.lead.until ? this.lead.milliseconds : 0);
      const { subject, payload } = this.call.compose(waitSeconds, this.sentDeadline, cause);
      this.subject = subject;
      this.nats.publish(subject, payload, { reply: this.replySubject(++this.attempts) });
    } catch (error) {
      const isClosed = this.nats.isClosed() || this.nats.isDraining();
      return this.finish(failure(isClosed ? "Unavailable" : "Invalid", `could not send: ${messageOf(error)}`));
    }
    this.cause = "silence";
    this.awaitsLatest = true;
    if (waitSeconds === 0) return this.awaitAnswer(this.patienceMs() + (this.call.heldMs ?? 0));
    // The wait's own refusal comes at its end, so silence means nothing until a little after that.
    this.awaitAnswer(Math.min(this.attempts * RESEND_MS, WAITING_RESEND_MS_MAX) + RESEND_MS / 2);
  }

  resend(): void {
    this.send("silence");
  }

  renew(): void {
    this.renewedBy = this.attempts + 1;
    this.resend();
  }

  receive(message: Msg, attempt: number): void {
    this.answers++;
    const isLatest = attempt === this.attempts;
    this.awaitsLatest &&= !isLatest;
    if (hasNoResponders(message)) return isLatest ? this.backOff("no-responders") : undefined;
    const reply = readReply(message.data);
    if (!isFailure(reply) && reply.state === "Allocated") return this.finish(reply);
    if (!isFailure(reply) && this.answers >= this.attempts && attempt >= this.renewedBy) return this.refuse(reply);
    // A refusal is not remembered, so the latest attempt may yet take a server: only its answer counts.
    if (!isLatest) return this.noteEarlierAnswer();
    if (!isFailure(reply)) return this.refuse(reply);
    if (reply.error.code === "Unavailable") {
      // A gateway gave up, without learning what became of the attempt.
      this.answers--;
      return this.backOff("no-responders");
    }
    if (reply.error.code !== "Busy") return this.finish(reply);
    this.busy = reply;
    if (this.call.retriesBusy) this.backOff("busy");
    else if (this.answers >= this.attempts) this.finish(reply);
  }

  finish(reply: AllocationReply): void {
    this.cancelTimer?.();
    this.settled(reply);
  }

  /** The shard is slow, not gone, so more resends would only add to its load. But a wait's attempts all end at once. */
  private noteEarlierAnswer(): void {
    if (!this.awaitsLatest) return;
    this.lateAnswers++;
    this.awaitAnswer(this.call.waitSeconds > 0 ? RESEND_MS : this.patienceMs());
  }

  private patienceMs(): number {
    return this.call.callerResends
      ? backOffMs(BACK_OFF.behindCaller, this.silences)
      : backOffMs(BACK_OFF.silence, this.lateAnswers);
  }

  private refuse(reply: AllocationStatus): void {
    const now = this.ports.clock.now();
    const leftMs = this.expiresAt - now;
    // Where our own deadline had not passed, a copy with an earlier one has withdrawn the request.
    const { clusterTime = 0 } = reply;
    const wasLate = clusterTime >= this.sentDeadline && !this.wasLateFromStart;
    // It was late by the cluster's clock, and is not by ours.
    if (wasLate && leftMs > LATE_ANSWER_MS) {
      this.lead.milliseconds = clusterTime + leftMs - this.call.deadline;
      this.lead.until = now + CLOCK_LEAD_KEPT_MS;
      return this.backOff("busy");
    }
    if (wasLate) this.busy = EXPIRED_IN_QUEUE;
    const finish = (): void => (wasLate ? this.giveUp() : this.finish(reply));
    if (this.answers >= this.attempts) return finish();
    this.after(HOLD_REFUSAL_MS, finish);
  }

  private giveUp(): void {
    // "Busy" promises that nothing was done, which is known only if every attempt was answered.
    if (this.busy && this.answers >= this.attempts) return this.finish(this.busy);
    const what = this.cause === "no-responders" ? "nobody listens on" : "no answer came from";
    const remedy = "check `stadion get shards` and NATS' health, then send the same request id again";
    this.finish(failure("Unavailable", `${what} ${this.subject}: ${remedy}`));
  }

  private awaitAnswer(milliseconds: number): void {
    this.after(Math.min(milliseconds, this.giveUpAt - this.ports.clock.now()), () => {
      this.silences++;
      this.resend();
    });
  }

  private backOff(cause: Exclude<ResendCause, "silence">): void {
    this.cause = cause;
    this.after(jittered(backOffMs(BACK_OFF[cause], this.backOffs++), this.ports.random()), () => this.send(cause));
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

/** Sends allocation requests until they are answered. */
export function createAllocationSender(
  nats: NatsConnection,
  ports = systemPorts,
  inboxPrefixes?: string[],
): AllocationSender {
  const inbox = new Inbox<Exchange>(nats, inboxPrefixes);
  const lead: ClockLead = { milliseconds: 0, until: 0 };
  const abandoned = failure("Unavailable", "the request was abandoned before its answer came");
  /** Set from when NATS turns the credential down until it lets the connection in again. */
  let refusal: Failure | undefined;

  async function followConnection(): Promise<void> {
    let dialledAt = -Infinity;
    for await (const { type, data, permissionContext } of nats.status()) {
      if (inbox.failure) return;
      if (type === DebugEvents.Reconnecting) dialledAt = ports.clock.now();
      if (type === Events.Reconnect) {
        refusal = undefined;
        inbox.noteReconnection();
      }
      if (data === ErrorCode.AuthorizationViolation && ports.clock.now() - dialledAt < VERDICT_MS_MAX)
        refusal = CREDENTIAL_REFUSED;
      for (const exchange of [...inbox.pending.values()]) {
        // What was on its way over the old connection is lost.
        if (type === Events.Reconnect) exchange.resend();
        else if (refusal) exchange.finish(refusal);
        else if (permissionContext?.subject === exchange.subject) {
          exchange.finish(failure("Forbidden", `this NATS user may not publish to ${exchange.subject}`));
        }
      }
    }
  }
  void followConnection();

  function begin(call: AllocationCall): { id: ReturnType<typeof inbox.nextId>; reply: Promise<AllocationReply> } {
    const id = inbox.nextId();
    const reply = new Promise<AllocationReply>((resolve) => {
      const hindrance = refusal ?? inbox.failure;
      if (hindrance) return resolve(hindrance);
      const settled = (answer: AllocationReply): void => {
        inbox.pending.delete(id);
        resolve(answer);
      };
      const exchange = new Exchange(nats, ports, lead, (attempt) => inbox.replySubject(id, attempt), call, settled);
      inbox.pending.set(id, exchange);
      exchange.send();
    });
    return { id, reply };
  }

  return {
    send(call) {
      const { id, reply } = begin(call);
      function withdraw(): Promise<unknown> {
        const exchange = inbox.pending.get(id);
        exchange?.finish(abandoned);
        if (!exchange || call.waitSeconds === 0) return reply;
        // A copy that is past its deadline ends the wait. It is sent until it is heard, or the wait is over anyway.
        const compose: AllocationCall["compose"] = (_wait, _deadline, cause) => call.compose(0, 1, cause);
        return begin({ compose, waitSeconds: 0, deadline: call.deadline, retriesBusy: true }).reply;
      }
      return { reply, withdraw, renew: () => inbox.pending.get(id)?.renew() };
    },
    close: () => inbox.close(abandoned),
  };
}
