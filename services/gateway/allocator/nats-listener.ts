import type { Msg } from "nats";
import { readAllocationBody } from "../../../protocol/allocation-body.js";
import { encode, encodingOf } from "../../../protocol/codec.js";
import { failure, isFailure } from "../../../protocol/errors.js";
import type { AllocationReply } from "../../../protocol/messages/index.js";
import { dnsLabelError } from "../../../protocol/resources/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { FairQueue, QueueBudget, systemClock, type Cancel } from "../../lib/bus/index.js";
import type { GatewayContext } from "../context.js";
import type { Allocator } from "./allocator.js";

const QUEUE_GROUP = "gateways";
const DRAIN_MS_MAX = 1000;
const UNREAD_MAX = 8192;
/** Requests that are read before the rest of the process has its turn. */
const SLICE = 256;
const BUSY = failure(
  "Busy",
  "more allocations come for this namespace than the gateway can read in time; retry shortly",
);
const ENCODED_BUSY = { json: encode(BUSY, "json"), msgpack: Uint8Array.from(encode(BUSY)) };

/** Answers each namespace's subject. NATS has already decided who may publish there. */
export function serveNats(
  { nats, log, options }: GatewayContext,
  allocator: Allocator,
  clock = systemClock,
): { stop(): Promise<void> } {
  // Reading a request costs far more than refusing it, so each namespace's wait unread.
  const unread = new FairQueue(clock, new QueueBudget(UNREAD_MAX));
  let nextSlice: Cancel | undefined;

  function read(count: number): void {
    nextSlice?.();
    unread.beginSlice();
    for (let done = 0; done < count && !unread.isEmpty; done++) unread.take()?.();
    nextSlice = unread.isEmpty ? undefined : clock.after(0, () => read(SLICE));
  }

  function queue(message: Msg): void {
    const namespace = message.subject.slice(message.subject.lastIndexOf(".") + 1);
    const turnAway = (): void => {
      allocator.load.refusedBusy++;
      try {
        message.respond(ENCODED_BUSY[encodingOf(message.data)]);
      } catch (error) {
        couldNotAnswer(error);
      }
    };
    if (unread.refuses(namespace)) return turnAway();
    const work = (): void => void answer(namespace, message).catch(couldNotAnswer);
    unread.push(namespace, { bytes: message.data.length, work, turnAway });
    nextSlice ??= clock.after(0, () => read(SLICE));
  }

  const couldNotAnswer = (error: unknown): void => log.warn({ err: error }, "could not answer an allocation");

  async function answer(namespace: string, message: Msg): Promise<void> {
    const encoding = encodingOf(message.data);
    const problem = dnsLabelError(namespace);
    const request = problem
      ? failure("Invalid", `the namespace ${JSON.stringify(namespace.slice(0, 100))} ${problem}`, "namespace")
      : readAllocationBody(message.data, encoding);
    const reply: AllocationReply = isFailure(request) ? request : await allocator.relay(namespace, request);
    if (!nats.isClosed()) message.respond(encode(reply, encoding));
  }

  const subscription = (options.publicSubjects ?? nats).subscribe(subjects.allocateInAnyNamespace, {
    queue: QUEUE_GROUP,
    callback(error: Error | null, message: Msg) {
      if (error) return log.error({ err: error }, "cannot hear allocation requests");
      // With no reply subject, a grant would be lost. The message may also be a reply that was sent to this subject.
      if (!message.reply) return;
      queue(message);
    },
  });

  return {
    // Draining answers the requests that NATS has already sent here. Without a connection it would never end.
    stop: () =>
      new Promise<void>((resolve) => {
        setTimeout(resolve, DRAIN_MS_MAX).unref();
        subscription.drain().then(
          () => resolve(),
          () => resolve(),
        );
      }).then(() => read(Infinity)),
  };
}
