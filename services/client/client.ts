import type { ConnectionOptions, NatsConnection } from "nats";
import { encode } from "../../protocol/codec.js";
import { isFailure } from "../../protocol/errors.js";
import type { AllocationSpecInput } from "../../protocol/resources/index.js";
import { dnsLabelError, FLEET_LABEL, LABEL_LENGTH_MAX, nameError } from "../../protocol/resources/labels.js";
import { WAIT_SECONDS_MAX } from "../../protocol/resources/limits.js";
import { subjects } from "../../protocol/subjects.js";
import {
  connectNats,
  createAllocationSender,
  systemPorts,
  type Attempt,
  type ResendCause,
  type SenderPorts,
} from "../lib/bus/index.js";
import { inboxPrefixesOf } from "./inboxes.js";
import { hasLoaded } from "./loading.js";
import { MatchRequests } from "./match-requests.js";
import { matchCalls } from "./matches.js";
import { AllocationError, type Allocation, type ClientOptions, type StadionClient } from "./types.js";

const TIMEOUT_MS = 15_000;

/** Opens a NATS connection that reconnects for ever, and makes a client on it. */
export async function connect(options: ConnectionOptions & ClientOptions = {}): Promise<StadionClient> {
  const { namespace, timeoutMs, ...connection } = options;
  const nats = await connectNats(connection);
  const client = createClient(nats, { namespace, timeoutMs });
  return { ...client, close: () => client.close().then(() => nats.close()) };
}

/** Makes a client on a connection that stays yours. */
export function createClient(nats: NatsConnection, defaults: ClientOptions = {}): StadionClient {
  return createClientWith(systemPorts, nats, defaults);
}

export function createClientWith(
  ports: SenderPorts,
  nats: NatsConnection,
  defaults: ClientOptions = {},
): StadionClient {
  const sender = createAllocationSender(nats, ports, inboxPrefixesOf(nats));
  const { timeoutMs = TIMEOUT_MS } = defaults;
  /** Nobody will ask again under an id that we made, so a grant after `close` would be lost. */
  const anonymousWaits = new Set<() => void>();
  const matchRequests = new MatchRequests(nats, ports.clock);
  return {
    ...matchCalls(matchRequests, { namespace: defaults.namespace ?? "default", timeoutMs }),
    async allocate(options = {}) {
      const {
        fleet,
        namespace = defaults.namespace ?? "default",
        requestId = ports.newUid(),
        waitSeconds = 0,
        waitLoadedSeconds,
        deadline = Math.ceil(ports.clock.wall() + waitSeconds * 1000 + timeoutMs),
        signal,
        ...spec
      } = options;
      signal?.throwIfAborted();
      // A dot, a wildcard or a space in a name would reach another subject.
      check(requestId, "namespace", namespace, dnsLabelError(namespace));
      if (fleet !== undefined) check(requestId, "fleet", fleet, nameError(fleet, LABEL_LENGTH_MAX));
      if (!Number.isFinite(waitSeconds)) check(requestId, "waitSeconds", waitSeconds, "must be a number of seconds");
      if (waitLoadedSeconds !== undefined && !(waitLoadedSeconds >= 0 && waitLoadedSeconds <= WAIT_SECONDS_MAX))
        check(requestId, "waitLoadedSeconds", waitLoadedSeconds, `must be a number from 0 to ${WAIT_SECONDS_MAX}`);
      if (!Number.isFinite(deadline)) check(requestId, "deadline", deadline, "must be a time in Unix milliseconds");

      // Only a gateway reaches other clusters.
      const mayBeDirect = !spec.multiClusterSetting?.enabled;
      let isDirect = fleet !== undefined;
      function compose(waitLeft: number, until: number, cause?: ResendCause, heldSeconds?: number): Attempt {
        // Nobody listens for a fleet that is moving, or that does not exist. A gateway can tell which.
        if (cause) isDirect = !isDirect || cause === "busy";
        const body = {
          ...spec,
          requestId,
          waitSeconds: waitLeft || undefined,
          waitLoadedSeconds: heldSeconds,
          deadline: until,
        };
        if (fleet === undefined) return { subject: subjects.allocateInNamespace(namespace), payload: encode(body) };
        if (isDirect && mayBeDirect)
          return { subject: subjects.allocateFromFleet(namespace, fleet), payload: encode(body) };
        return { subject: subjects.allocateInNamespace(namespace), payload: encode(withinFleet(body, fleet)) };
      }

      const sent = sender.send({ compose, waitSeconds, deadline, retriesBusy: true });
      const withdraw = (): void => void sent.withdraw();
      signal?.addEventListener("abort", withdraw);
      if (waitSeconds > 0 && options.requestId === undefined) anonymousWaits.add(withdraw);
      const reply = await sent.reply;
      signal?.removeEventListener("abort", withdraw);
      anonymousWaits.delete(withdraw);
      if (waitLoadedSeconds !== undefined && !isFailure(reply) && reply.state === "Allocated") {
        const repeat = (seconds: number, cause?: ResendCause): Attempt => compose(0, 1, cause, seconds);
        reply.loaded = await hasLoaded(sender, ports.clock, { seconds: waitLoadedSeconds, compose: repeat, signal });
      }
      if (!mayBeDirect && !isFailure(reply) && reply.state === "Allocated") reply.matchName ??= "";
      if (!isFailure(reply)) return Object.assign(reply, { requestId }) as Allocation;
      signal?.throwIfAborted();
      throw new AllocationError(reply.error.code, reply.error.message, requestId, reply.error.field);
    },
    close() {
      for (const withdraw of anonymousWaits) withdraw();
      matchRequests.close();
      return Promise.resolve(sender.close());
    },
  };
}

function check(requestId: string, field: string, value: string | number, problem: string | undefined): void {
  if (problem === undefined) return;
  const shown = typeof value === "string" ? JSON.stringify(value.slice(0, 100)) : value;
  throw new AllocationError("Invalid", `${field} is ${shown}: it ${problem}`, requestId, field);
}

/** The same request for the namespace's subject. Naming the one fleet keeps the request id's scope. */
function withinFleet(body: AllocationSpecInput, fleet: string): AllocationSpecInput {
  const { selectors, preferred = [], required = {}, ...rest } = body;
  const inFleet = { key: FLEET_LABEL, operator: "In" as const, values: [fleet] };
  return {
    ...rest,
    selectors: (selectors?.length ? selectors : [...preferred, required]).map((selector) => ({
      ...selector,
      matchExpressions: [...(selector.matchExpressions ?? []), inFleet],
    })),
  };
}
