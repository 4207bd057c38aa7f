import type { Msg } from "nats";
import { readAllocationBody } from "../../../protocol/allocation-body.js";
import { encode, encodingOf } from "../../../protocol/codec.js";
import { failure, isFailure } from "../../../protocol/errors.js";
import type { AllocationReply } from "../../../protocol/messages/index.js";
import { dnsLabelError } from "../../../protocol/resources/index.js";
import { subjects } from "../../../protocol/subjects.js";
import type { GatewayContext } from "../context.js";
import type { Allocator } from "./allocator.js";

const QUEUE_GROUP = "gateways";
const DRAIN_MS_MAX = 1000;

/** Answers each namespace's subject. NATS has already decided who may publish there. */
export function serveNats({ nats, log, options }: GatewayContext, allocator: Allocator): { stop(): Promise<void> } {
  async function answer(message: Msg): Promise<void> {
    const encoding = encodingOf(message.data);
    const namespace = message.subject.slice(message.subject.lastIndexOf(".") + 1);
    const problem = dnsLabelError(namespace);
    const request = problem
      ? failure("Invalid", `the namespace ${JSON.stringify(namespace.slice(0, 100))} ${problem}`, "namespace")
      : readAllocationBody(message.data, encoding);
    const reply: AllocationReply = isFailure(request) ? request : await allocator.allocate(namespace, request);
    if (!nats.isClosed()) message.respond(encode(reply, encoding));
  }

  const subscription = (options.publicSubjects ?? nats).subscribe(subjects.allocateInAnyNamespace, {
    queue: QUEUE_GROUP,
    callback(error: Error | null, message: Msg) {
      if (error) return log.error({ err: error }, "cannot hear allocation requests");
      // With no reply subject, a grant would be lost. The message may also be a reply that was sent to this subject.
      if (!message.reply) return;
      answer(message).catch((thrown: unknown) => log.warn({ err: thrown }, "could not answer an allocation"));
    },
  });

  return {
    // Draining answers the requests that NATS has already sent here. Without a connection it would never end.
    stop: () =>
      new Promise((resolve) => {
        setTimeout(resolve, DRAIN_MS_MAX).unref();
        subscription.drain().then(
          () => resolve(),
          () => resolve(),
        );
      }),
  };
}
