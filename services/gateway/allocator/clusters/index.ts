/** A gateway's part in allocation across clusters: it puts Tickets' questions to clusters, and settles their debts. */
import type { Address } from "../../../../protocol/addresses.js";
import { decode, encode } from "../../../../protocol/codec.js";
import { failure, failureOf, isFailure } from "../../../../protocol/errors.js";
import {
  CLUSTER_ANSWER_MS,
  MESSAGE_VERSION,
  type AllocationReply,
  type ClusterGrant,
  type ClusterQuestion,
  type Envelope,
  type Message,
} from "../../../../protocol/messages/index.js";
import type { AllocationRequest } from "../../../../protocol/resources/index.js";
import { subjects } from "../../../../protocol/subjects.js";
import { systemClock, TOO_MANY_LOAD_WAITS } from "../../../lib/bus/index.js";
import type { GatewayContext } from "../../context.js";
import { IN_FLIGHT_MAX, type Allocator } from "../allocator.js";
import { ANSWER_MARGIN_MS } from "../loading.js";
import { acceptGiveBacks } from "./give-back.js";
import { brokenLink, connectionOf, type ClusterLink, type Transport } from "./links.js";
import { findPolicy, type Policy } from "./policies.js";
import { Settler } from "./settler.js";

const QUEUE_GROUP = "gateways";

/** Gives the allocator that every route uses: `plain`, and what requests with `multiClusterSetting` need beyond it. */
export function withClusters(
  context: GatewayContext,
  plain: Allocator,
  transport: Transport,
  clock = systemClock,
): Allocator {
  const { nats, model, shardCount, log } = context;
  let loadWaits = 0;

  const localLink: ClusterLink = {
    allocate: (namespace, request, timeoutMs) =>
      plain.allocate(namespace, { ...request, isInner: true, deadline: Math.ceil(clock.wall() + timeoutMs) }),
    giveBack: (namespace, debts) => acceptGiveBacks(context, namespace, debts),
  };

  function linkTo(namespace: string, policy: Policy): ClusterLink {
    if (policy.endpoints.length === 0) return localLink;
    const connection = connectionOf(model, namespace, policy);
    return isFailure(connection) ? brokenLink(connection) : transport.linkTo(connection);
  }

  function tell(to: Address<"Ticket">, message: Message): void {
    const envelope: Envelope = { v: MESSAGE_VERSION, to, from: "gateway", message };
    if (!nats.isClosed()) nats.publish(subjects.actor(to, shardCount), encode(envelope));
  }

  async function ask(own: string, question: Omit<ClusterQuestion, "ticket">): Promise<AllocationReply> {
    const { policy: name, namespace, request } = question;
    const known = findPolicy(model, own, name);
    // The gateway that planned the route may have been ahead of this one.
    if (!known || (known.endpoints.length > 0 && isFailure(connectionOf(model, own, known)))) await model.sync();
    const policy = findPolicy(model, own, name);
    if (!policy) return failure("NotFound", "it has been deleted");
    const waitMs = 1000 * ((request.waitSeconds ?? 0) + (request.waitLoadedSeconds ?? 0));
    return linkTo(own, policy).allocate(namespace, request, waitMs + CLUSTER_ANSWER_MS - ANSWER_MARGIN_MS);
  }

  async function answer(bytes: Uint8Array): Promise<void> {
    const question = decode(bytes) as ClusterQuestion;
    const reply = await ask(question.ticket.namespace, question).catch(failureOf);
    tell(question.ticket, { type: "ticket.clusterAnswered", claim: question.request.claim, reply });
  }

  /** Only the cluster that runs the game knows whether it has loaded, so the granted claim is put to it again. */
  async function allocateAcross(
    namespace: string,
    { waitLoadedSeconds, ...request }: AllocationRequest,
    allocate: (request: AllocationRequest) => Promise<AllocationReply>,
    listensUntil = Infinity,
  ): Promise<AllocationReply> {
    if (waitLoadedSeconds !== undefined && loadWaits >= IN_FLIGHT_MAX.waiting) return TOO_MANY_LOAD_WAITS;
    const reply = await allocate(request);
    if (isFailure(reply)) return reply;
    const { lentBy, ...status }: ClusterGrant = reply;
    if (!lentBy || waitLoadedSeconds === undefined) return status;
    // Agones names no match, and would take another server.
    if (status.matchName === undefined) return { ...status, loaded: false };
    const { requestId, claim, ...where } = lentBy;
    const leftMs = Math.max(0, Math.min(waitLoadedSeconds * 1000, listensUntil - clock.wall() - 2 * ANSWER_MARGIN_MS));
    const spec = { scheduling: request.spec.scheduling, selectors: request.spec.selectors };
    const again = { spec, requestId, claim, recallOnly: true, waitLoadedSeconds: Math.floor(leftMs) / 1000 };
    loadWaits++;
    const seen = await ask(namespace, { ...where, request: again }).catch(failureOf);
    loadWaits--;
    return { ...status, loaded: !isFailure(seen) && seen.matchName === status.matchName && seen.loaded === true };
  }

  const questions = nats.subscribe(subjects.askCluster, {
    queue: QUEUE_GROUP,
    callback(error, message) {
      if (error) return log.error({ err: error }, "cannot hear requests for other clusters");
      answer(message.data).catch((failed: unknown) => log.warn({ err: failed }, "could not answer a ticket"));
    },
  });
  const settler = new Settler({
    model,
    clock,
    linkTo,
    tell: ({ namespace, pool = "" }, message) => tell({ kind: "Ticket", namespace, name: pool }, message),
  });

  return {
    load: plain.load,
    allocate: (namespace, request, onHangUp, listensUntil) =>
      request.spec.multiClusterSetting
        ? allocateAcross(namespace, request, (each) => plain.allocate(namespace, each, onHangUp), listensUntil)
        : plain.allocate(namespace, request, onHangUp, listensUntil),
    relay: (namespace, request) =>
      request.spec.multiClusterSetting
        ? allocateAcross(namespace, request, (each) => plain.relay(namespace, each))
        : plain.relay(namespace, request),
    async stop() {
      settler.stop();
      questions.unsubscribe();
      await plain.stop();
      transport.close();
    },
  };
}
