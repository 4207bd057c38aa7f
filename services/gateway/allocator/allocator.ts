import { isDeepStrictEqual } from "node:util";
import { poolAddress, type Address } from "../../../protocol/addresses.js";
import { encode } from "../../../protocol/codec.js";
import { failure, isFailure, type Failure } from "../../../protocol/errors.js";
import {
  MESSAGE_VERSION,
  SHORT_LIVED_MS,
  type AllocationReply,
  type Envelope,
} from "../../../protocol/messages/index.js";
import type { AllocationRequest } from "../../../protocol/resources/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { Admission, createAllocationSender, pause, systemPorts, type SentAllocation } from "../../lib/bus/index.js";
import type { GatewayContext } from "../context.js";
import { Debts } from "./clusters/debts.js";
import { Loading, type Caller } from "./loading.js";
import { routeAcrossClusters, routeAcrossFleets, type Route } from "./route.js";
import { onlyFleet } from "./stops.js";

/** Waiting requests are counted apart, so that a long queue for one fleet leaves room for the others' requests. */
export const IN_FLIGHT_MAX = { prompt: 4096, waiting: 16_384 };
/** Past that bound, a fleet with fewer than this in hand is still served, up to twice the bound in all. */
const IN_FLIGHT_ASSURED = 64;
/** Outlasts a failover and a NATS election. */
const ANSWER_MS = 15_000;
/** A resend asks for what is left of its wait, so its end differs only by the time that it took to come. */
const SAME_WAIT_MS = 250;
const RESENDS_JOINED_MAX = 256;
const FINISH_MS_MAX = 2000;

export type OnHangUp = NonNullable<Caller["onHangUp"]>;

/** The one path behind NATS, REST, gRPC and the GameServerAllocation resource. */
export interface Allocator {
  /** Takes a validated request from a caller that may allocate in the namespace. Never rejects. */
  allocate(
    namespace: string,
    request: AllocationRequest,
    onHangUp?: OnHangUp,
    listensUntil?: number,
  ): Promise<AllocationReply>;
  /** The same for a request that came over NATS. */
  relay(namespace: string, request: AllocationRequest): Promise<AllocationReply>;
  readonly load: { readonly prompt: number; readonly waiting: number; refusedBusy: number };
  /** Lets requests that do not wait finish, and answers the rest `Unavailable`. */
  stop(): Promise<void>;
}

/** A request in hand. Its caller's resends join it: each would otherwise be held, and resent, until its deadline. */
interface Call {
  namespace: string;
  fleet: string | undefined;
  request: AllocationRequest;
  arrivedAt: number;
  callerResends: boolean;
  onHangUp: OnHangUp | undefined;
  joined: number;
  sent?: SentAllocation;
}

interface Sending {
  shortLived: boolean;
  route: Route | undefined;
  callerResends: boolean;
}

function isResendOf({ request: first, arrivedAt, sent }: Call, request: AllocationRequest, now: number): boolean {
  const { waitSeconds } = request;
  if (waitSeconds) return Math.abs(arrivedAt - now + 1000 * ((first.waitSeconds ?? 0) - waitSeconds)) <= SAME_WAIT_MS;
  // Without a deadline of its own, a retry is owed a good part of the usual patience.
  const hasTime = request.deadline !== undefined || now - arrivedAt < ANSWER_MS / 2;
  const isSame = first.deadline === request.deadline && isDeepStrictEqual(first.spec, request.spec);
  return sent !== undefined && hasTime && isSame;
}

export function createAllocator({ nats, model, shardCount, log }: GatewayContext, ports = systemPorts): Allocator {
  const { clock } = ports;
  const sender = createAllocationSender(nats, ports);
  const load = { prompt: 0, waiting: 0, refusedBusy: 0 };
  const admission = new Admission(IN_FLIGHT_MAX.prompt);
  const calls = new Map<string, { call: Call; reply: Promise<AllocationReply> }>();
  const promptByFleet = new Map<string, number>();
  const withdrawals = new Set<() => void>();
  const loading = new Loading(model, clock);
  const debts = new Debts(model);
  let withdrawing = 0;

  function routeOf({ namespace, request }: Call, requestId: string): Promise<Route | Failure> {
    const { spec } = request;
    if (!spec.multiClusterSetting) return routeAcrossFleets(model, namespace, spec, requestId);
    return routeAcrossClusters(model, debts, namespace, spec, {
      requestId,
      isAnonymous: request.requestId === undefined,
    });
  }

  function send(
    to: Address,
    request: AllocationRequest,
    { shortLived, route, callerResends }: Sending,
  ): SentAllocation {
    const subject = subjects.actor(to, shardCount);
    const { waitSeconds = 0, deadline = 0 } = request;
    return sender.send({
      waitSeconds,
      deadline,
      retriesBusy: false,
      callerResends,
      compose(waitLeft, until) {
        const asked =
          waitLeft === waitSeconds && until === deadline
            ? request
            : { ...request, waitSeconds: waitLeft, deadline: until };
        const message: Envelope["message"] = route
          ? { type: "ticket.open", request: asked, shortLived, ...route.opening() }
          : { type: "pool.allocate", request: asked, shortLived };
        return { subject, payload: encode({ v: MESSAGE_VERSION, to, from: "gateway", message } satisfies Envelope) };
      },
    });
  }

  async function forward(call: Call): Promise<AllocationReply> {
    const { namespace, fleet, request: asked, onHangUp, callerResends } = call;
    const { spec, waitSeconds = 0, requestId = ports.newUid() } = asked;
    const patienceMs = Math.ceil(waitSeconds * 1000) + ANSWER_MS;
    const deadline = Math.min(asked.deadline ?? Infinity, clock.wall() + patienceMs);
    const isAnonymous = asked.requestId === undefined;
    const shortLived = isAnonymous && patienceMs < SHORT_LIVED_MS;

    const route = fleet === undefined ? await routeOf(call, requestId) : undefined;
    if (isFailure(route)) return route;
    const to: Address = route?.to ?? poolAddress(namespace, fleet);
    const request: AllocationRequest = {
      spec: route?.spec ?? spec,
      requestId,
      waitSeconds: asked.waitSeconds,
      deadline,
    };
    const { claim, recallOnly, isInner } = asked;
    if (claim !== undefined) Object.assign(request, { claim, recallOnly, isInner });
    const sent = (call.sent = send(to, request, { shortLived, route, callerResends }));

    // The caller does not know an id that we made, so a later grant would be lost.
    const withdraw = (): void => {
      withdrawing++;
      void sent.withdraw().then(() => withdrawing--);
    };
    if (isAnonymous) onHangUp?.(withdraw);
    if (isAnonymous && waitSeconds > 0) withdrawals.add(withdraw);
    const reply = await sent.reply;
    withdrawals.delete(withdraw);
    return route?.refusal && !isFailure(reply) && reply.state === "UnAllocated" ? route.refusal : reply;
  }

  function isFull(lane: "prompt" | "waiting", ofFleet: number): boolean {
    if (lane === "waiting") return load.waiting >= IN_FLIGHT_MAX.waiting;
    if (load.prompt >= 2 * IN_FLIGHT_MAX.prompt) return true;
    return ofFleet >= IN_FLIGHT_ASSURED && admission.refuses(load.prompt, clock.now());
  }

  function count(lane: "prompt" | "waiting", target: string, sign: 1 | -1): void {
    load[lane] += sign;
    if (lane === "waiting") return;
    const ofFleet = (promptByFleet.get(target) ?? 0) + sign;
    if (ofFleet === 0) promptByFleet.delete(target);
    else promptByFleet.set(target, ofFleet);
  }

  async function admit(call: Call, target: string): Promise<AllocationReply> {
    const lane = call.request.waitSeconds ? "waiting" : "prompt";
    if (isFull(lane, promptByFleet.get(target) ?? 0)) {
      load.refusedBusy++;
      return failure("Busy", `this gateway has ${load[lane]} allocations in hand: try again shortly`);
    }
    count(lane, target, 1);
    try {
      return await forward(call);
    } catch (error) {
      log.error({ err: error, namespace: call.namespace }, "could not forward an allocation");
      return failure("Internal", "an internal error occurred: see the gateway's log");
    } finally {
      count(lane, target, -1);
    }
  }

  function begin(
    namespace: string,
    request: AllocationRequest,
    onHangUp?: OnHangUp,
    callerResends = false,
  ): Promise<AllocationReply> {
    const isAcrossClusters = request.spec.multiClusterSetting !== undefined;
    const fleet = isAcrossClusters ? undefined : onlyFleet(request.spec.selectors);
    const target = `${namespace}/${fleet ?? (isAcrossClusters ? "*" : "")}`;
    const call: Call = { namespace, fleet, request, arrivedAt: clock.now(), callerResends, onHangUp, joined: 0 };
    // A claim joins no other call: the id's owner must hear of everyone who gets its grant.
    if (request.requestId === undefined || request.claim !== undefined) return admit(call, target);
    const key = `${request.waitSeconds ? "waiting" : "prompt"}/${target}/${request.requestId}`;
    const known = calls.get(key);
    if (known && isResendOf(known.call, request, call.arrivedAt) && known.call.joined++ < RESENDS_JOINED_MAX) {
      // The id may have been granted by another route meanwhile, so a refusal that is on its way is stale.
      if (!request.waitSeconds) known.call.sent?.renew();
      return known.reply;
    }
    const reply = admit(call, target);
    calls.set(key, { call, reply });
    return reply.finally(() => calls.get(key)?.call === call && calls.delete(key));
  }

  return {
    load,
    allocate(namespace, request, onHangUp, listensUntil) {
      if (request.waitLoadedSeconds === undefined) return begin(namespace, request, onHangUp);
      return loading.after(() => begin(namespace, request, onHangUp), namespace, request, { onHangUp, listensUntil });
    },
    relay(namespace, request) {
      // NATS may lose any message, so a caller there that has an id and a deadline asks until it is answered.
      const callerResends = request.requestId !== undefined && request.deadline !== undefined;
      if (request.waitLoadedSeconds === undefined) return begin(namespace, request, undefined, callerResends);
      return loading.after(() => begin(namespace, request, undefined, callerResends), namespace, request);
    },

    async stop() {
      loading.stop();
      debts.stop();
      for (const withdraw of withdrawals) withdraw();
      const giveUpAt = clock.now() + FINISH_MS_MAX;
      while (load.prompt + withdrawing > 0 && clock.now() < giveUpAt) await pause(clock, 5);
      sender.close();
    },
  };
}
