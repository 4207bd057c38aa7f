import { isDeepStrictEqual } from "node:util";
import { poolAddress, type Address } from "../../../protocol/addresses.js";
import { encode } from "../../../protocol/codec.js";
import { failure, failureOf, isFailure, type Failure } from "../../../protocol/errors.js";
import {
  MESSAGE_VERSION,
  SHORT_LIVED_MS,
  type AllocationReply,
  type Envelope,
} from "../../../protocol/messages/index.js";
import type { TicketStop } from "../../../protocol/records/index.js";
import type { AllocationRequest, AllocationSelector } from "../../../protocol/resources/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { Admission, createAllocationSender, pause, systemPorts, type SentAllocation } from "../../lib/bus/index.js";
import type { GatewayContext } from "../context.js";
import { Loading, type Caller } from "./loading.js";
import { poolsOf } from "./pool-directory.js";
import { namedFleets, onlyFleet, planStops } from "./stops.js";

/** Waiting requests are counted apart, so that a long queue for one fleet leaves room for the others' requests. */
export const IN_FLIGHT_MAX = { prompt: 4096, waiting: 16_384 };
/** Past that bound, a fleet with fewer than this in hand is still served, up to twice the bound in all. */
const IN_FLIGHT_ASSURED = 64;
const STOPS_MAX = 2048;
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
  stops: TicketStop[] | undefined;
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
  let withdrawing = 0;

  async function findStops(namespace: string, selectors: AllocationSelector[]): Promise<TicketStop[] | Failure> {
    const isKnown = (fleet: string): boolean => model.get("Fleet", namespace, fleet) !== undefined;
    const poolOfServer = (name: string): string | undefined => model.get("GameServer", namespace, name)?.pool;
    const namesWhatIsKnown = (selector: AllocationSelector): boolean | undefined =>
      selector.gameServerName === undefined
        ? namedFleets(selector)?.every(isKnown)
        : poolOfServer(selector.gameServerName) !== undefined;
    try {
      // A fleet that was made a moment ago, through another gateway, may be the one that matches.
      if (!model.isReady() || !selectors.every(namesWhatIsKnown)) await model.sync();
    } catch (error) {
      return failureOf(error);
    }
    const tooMany = `selectors would search fleets more than ${STOPS_MAX} times: use fewer, or name the fleets in them`;
    const stops = planStops(selectors, poolsOf(model, namespace), STOPS_MAX, poolOfServer);
    return stops ?? failure("Invalid", tooMany, "selectors");
  }

  function send(
    to: Address,
    request: AllocationRequest,
    { shortLived, stops, callerResends }: Sending,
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
        const message: Envelope["message"] = stops
          ? { type: "ticket.open", request: asked, shortLived, stops }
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

    const stops = fleet === undefined ? await findStops(namespace, spec.selectors) : undefined;
    if (isFailure(stops)) return stops;
    const to: Address = stops ? { kind: "Ticket", namespace, name: requestId } : poolAddress(namespace, fleet);
    const request = { spec, requestId, waitSeconds: asked.waitSeconds, deadline };
    const sent = (call.sent = send(to, request, { shortLived, stops, callerResends }));

    // The caller does not know an id that we made, so a later grant would be lost.
    const withdraw = (): void => {
      withdrawing++;
      void sent.withdraw().then(() => withdrawing--);
    };
    if (isAnonymous) onHangUp?.(withdraw);
    if (isAnonymous && waitSeconds > 0) withdrawals.add(withdraw);
    const reply = await sent.reply;
    withdrawals.delete(withdraw);
    return reply;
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
    const fleet = onlyFleet(request.spec.selectors);
    const target = `${namespace}/${fleet ?? ""}`;
    const call: Call = { namespace, fleet, request, arrivedAt: clock.now(), callerResends, onHangUp, joined: 0 };
    if (request.requestId === undefined) return admit(call, target);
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
      for (const withdraw of withdrawals) withdraw();
      const giveUpAt = clock.now() + FINISH_MS_MAX;
      while (load.prompt + withdrawing > 0 && clock.now() < giveUpAt) await pause(clock, 5);
      sender.close();
    },
  };
}
