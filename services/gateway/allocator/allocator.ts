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
import { poolsOf } from "./pool-directory.js";
import { namedFleets, onlyFleet, planStops } from "./stops.js";

/** Waiting requests are counted apart, so that a long queue for one fleet leaves room for the others' requests. */
export const IN_FLIGHT_MAX = { prompt: 4096, waiting: 16_384 };
const STOPS_MAX = 2048;
/** Outlasts a failover and a NATS election. */
const ANSWER_MS = 15_000;
/** A resend asks for what is left of its wait, so its end differs only by the time that it took to come. */
const SAME_WAIT_MS = 250;
const RESENDS_JOINED_MAX = 256;
const FINISH_MS_MAX = 2000;

/** Registers what to do if the caller hangs up. An AbortSignal for each request would cost more than the rest. */
export type OnHangUp = (run: () => void) => void;

/** The one path behind NATS, REST, gRPC and the GameServerAllocation resource. */
export interface Allocator {
  /** Takes a validated request from a caller that may allocate in the namespace. Never rejects. */
  allocate(namespace: string, request: AllocationRequest, onHangUp?: OnHangUp): Promise<AllocationReply>;
  readonly load: Readonly<{ prompt: number; waiting: number; refusedBusy: number }>;
  /** Lets requests that do not wait finish, and answers the rest `Unavailable`. */
  stop(): Promise<void>;
}

interface Wait {
  until: number;
  joined: number;
  reply: Promise<AllocationReply>;
}

export function createAllocator({ nats, model, shardCount, log }: GatewayContext, ports = systemPorts): Allocator {
  const { clock } = ports;
  const sender = createAllocationSender(nats, ports);
  const load = { prompt: 0, waiting: 0, refusedBusy: 0 };
  const admission = new Admission(IN_FLIGHT_MAX.prompt);
  const waits = new Map<string, Wait>();
  const withdrawals = new Set<() => void>();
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

  function send(to: Address, request: AllocationRequest, shortLived: boolean, stops?: TicketStop[]): SentAllocation {
    const subject = subjects.actor(to, shardCount);
    const { waitSeconds = 0, deadline = 0 } = request;
    return sender.send({
      waitSeconds,
      deadline,
      retriesBusy: false,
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

  async function forward(namespace: string, asked: AllocationRequest, onHangUp?: OnHangUp): Promise<AllocationReply> {
    const { spec, waitSeconds = 0, requestId = ports.newUid() } = asked;
    const patienceMs = Math.ceil(waitSeconds * 1000) + ANSWER_MS;
    const deadline = Math.min(asked.deadline ?? Infinity, clock.wall() + patienceMs);
    const isAnonymous = asked.requestId === undefined;
    const shortLived = isAnonymous && patienceMs < SHORT_LIVED_MS;

    const fleet = onlyFleet(spec.selectors);
    const stops = fleet === undefined ? await findStops(namespace, spec.selectors) : undefined;
    if (isFailure(stops)) return stops;
    const to: Address = stops ? { kind: "Ticket", namespace, name: requestId } : poolAddress(namespace, fleet);
    const sent = send(to, { spec, requestId, waitSeconds: asked.waitSeconds, deadline }, shortLived, stops);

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

  async function admit(namespace: string, request: AllocationRequest, onHangUp?: OnHangUp): Promise<AllocationReply> {
    const lane = request.waitSeconds ? "waiting" : "prompt";
    if (lane === "waiting" ? load.waiting >= IN_FLIGHT_MAX.waiting : admission.refuses(load.prompt, clock.now())) {
      load.refusedBusy++;
      return failure("Busy", `this gateway has ${load[lane]} allocations in hand: try again shortly`);
    }
    load[lane]++;
    try {
      return await forward(namespace, request, onHangUp);
    } catch (error) {
      log.error({ err: error, namespace }, "could not forward an allocation");
      return failure("Internal", "an internal error occurred: see the gateway's log");
    } finally {
      load[lane]--;
    }
  }

  return {
    load,

    allocate(namespace, request, onHangUp) {
      const { requestId, waitSeconds, spec } = request;
      if (!waitSeconds || requestId === undefined) return admit(namespace, request, onHangUp);
      // A client resends throughout a long wait. Each resend would otherwise be held, and resent, until the end.
      const key = `${namespace}/${onlyFleet(spec.selectors) ?? ""}/${requestId}`;
      const until = clock.now() + waitSeconds * 1000;
      const known = waits.get(key);
      const isResend = known !== undefined && Math.abs(known.until - until) <= SAME_WAIT_MS;
      if (isResend && known.joined++ < RESENDS_JOINED_MAX) return known.reply;
      const wait = { until, joined: 0, reply: admit(namespace, request) };
      waits.set(key, wait);
      return wait.reply.finally(() => waits.get(key) === wait && waits.delete(key));
    },

    async stop() {
      for (const withdraw of withdrawals) withdraw();
      const giveUpAt = clock.now() + FINISH_MS_MAX;
      while (load.prompt + withdrawing > 0 && clock.now() < giveUpAt) await pause(clock, 5);
      sender.close();
    },
  };
}
