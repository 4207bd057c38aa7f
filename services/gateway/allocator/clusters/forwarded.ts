/**
 * A forwarded request on the wire: Agones' message, and one header that Agones ignores. Beside it stands the give-back,
 * a gRPC method of Stadion's own whose messages are JSON.
 */
import { hash } from "node:crypto";
import type { MethodDefinition } from "@grpc/grpc-js";
import { z } from "zod";
import { StadionError } from "../../../../protocol/errors.js";
import { GIVE_BACKS_MAX, type ClaimedRequest, type GiveBack } from "../../../../protocol/messages/index.js";
import {
  dnsLabelError,
  LABEL_LENGTH_MAX,
  mapValues,
  nameError,
  parseAllocationRequest,
  type AllocationRequest,
  type AllocationSelector,
  type AllocationStatus,
} from "../../../../protocol/resources/index.js";

export const FORWARDED_HEADER = "stadion-forwarded";
/** Agones' selector has no field for a name. As a label that no server has, it narrows the choice there too. */
const NAME_LABEL = "stadion.dev/game-server-name";

const requestId = z.string().refine((id) => parseAllocationRequest({ requestId: id }).ok);
/** A viewer can read a match's claims. What is stored is a digest, so that only their maker can give them back. */
const claim = z
  .string()
  .min(1)
  .max(128)
  .transform((written) => hash("sha256", written, "base64url").slice(0, 22));

const headerSchema = z.object({
  requestId,
  claim,
  recallOnly: z.boolean().optional(),
  region: z.string().min(1).max(LABEL_LENGTH_MAX).optional(),
});

const giveBacksSchema = z.object({
  namespace: z.string().refine((name) => dnsLabelError(name) === undefined),
  debts: z
    .array(
      z.object({
        requestId,
        claim,
        fleet: z
          .string()
          .refine((name) => nameError(name) === undefined)
          .optional(),
      }),
    )
    .max(GIVE_BACKS_MAX),
});

const toJson = (message: object): Buffer => Buffer.from(JSON.stringify(message));
const fromJson = (bytes: Buffer): object => JSON.parse(bytes.toString()) as object;

export const GIVE_BACK_METHOD: MethodDefinition<object, object> = {
  path: "/stadion.Clusters/GiveBack",
  requestStream: false,
  responseStream: false,
  requestSerialize: toJson,
  requestDeserialize: fromJson,
  responseSerialize: toJson,
  responseDeserialize: fromJson,
};

function read<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.join(".") || "its content";
  throw new StadionError("Invalid", `${what} is not as a Stadion cluster sends it: ${field} is wrong`);
}

export function readGiveBacks(message: unknown): { namespace: string; debts: GiveBack[] } {
  return read(giveBacksSchema, message, "the give-back");
}

function withName(selector: AllocationSelector): AllocationSelector {
  const { [NAME_LABEL]: gameServerName, ...matchLabels } = selector.matchLabels ?? {};
  return gameServerName === undefined ? selector : { ...selector, matchLabels, gameServerName };
}

/** Throws a `StadionError`. Whatever the body says, the request goes to no further cluster. */
export function asForwarded(request: AllocationRequest, header: string): AllocationRequest {
  let written: unknown;
  try {
    written = fromJson(Buffer.from(header, "base64url"));
  } catch {
    // Refused below.
  }
  const { region, ...marks } = read(headerSchema, written, "the header Stadion-Forwarded");
  const { multiClusterSetting, ...spec } = request.spec;
  const regions = region === undefined ? undefined : { order: [region], isOfCluster: true };
  return { ...request, ...marks, spec: { ...spec, selectors: spec.selectors.map(withName), regions } };
}

export function headersOf(request: ClaimedRequest): Record<string, string> {
  const { spec, waitSeconds, waitLoadedSeconds, recallOnly } = request;
  const marks = { requestId: request.requestId, claim: request.claim, recallOnly, region: spec.regions?.order[0] };
  return {
    [FORWARDED_HEADER]: toJson(marks).toString("base64url"),
    ...(waitSeconds && { "stadion-wait-seconds": waitSeconds.toFixed(3) }),
    ...(waitLoadedSeconds !== undefined && { "stadion-wait-loaded-seconds": waitLoadedSeconds.toFixed(3) }),
  };
}

/** Earlier releases of Agones ignore `matchExpressions`, so what can be said as a label is. */
function wireSelectorOf({ gameServerName, gameServerState, ...selector }: AllocationSelector): object {
  const matchLabels = new Map(Object.entries(selector.matchLabels ?? {}));
  if (gameServerName !== undefined) matchLabels.set(NAME_LABEL, gameServerName);
  const matchExpressions = selector.matchExpressions?.filter(({ key, operator, values: [value, other] = [] }) => {
    const isLabel = operator === "In" && value !== undefined && other === undefined && !matchLabels.has(key);
    if (isLabel) matchLabels.set(key, value);
    return !isLabel;
  });
  const state = gameServerState.toUpperCase();
  return { ...selector, matchLabels: Object.fromEntries(matchLabels), matchExpressions, gameServerState: state };
}

const wrapped = <Value>(value: Value | undefined): { value: Value } | undefined =>
  value === undefined ? undefined : { value };

/** As protobuf's `AllocationRequest`. */
export function wireRequestOf(namespace: string, { spec }: AllocationRequest): object {
  const { selectors, scheduling, priorities, metadata, counters = {}, lists = {} } = spec;
  return {
    namespace,
    gameServerSelectors: selectors.map(wireSelectorOf),
    scheduling,
    priorities,
    metadata,
    counters: mapValues(counters, ({ action, amount, capacity }) => ({
      action: wrapped(action),
      amount: wrapped(amount),
      capacity: wrapped(capacity),
    })),
    lists: mapValues(lists, (list) => ({ ...list, capacity: wrapped(list.capacity) })),
  };
}

type Wrapped = { value?: string } | undefined;

/** Protobuf's `AllocationResponse`, which lacks whatever has its default. */
export interface WireResponse extends Pick<AllocationStatus, "gameServerName" | "address" | "nodeName" | "metadata"> {
  ports?: { name?: string; port?: number }[];
  addresses?: { type?: string; address?: string }[];
  counters?: Record<string, { count: Wrapped; capacity: Wrapped }>;
  lists?: Record<string, { values?: string[]; capacity: Wrapped }>;
}

export function statusOf(
  response: WireResponse,
  source: string,
  header: (name: string) => string | undefined,
): AllocationStatus {
  const {
    gameServerName = "",
    address = "",
    nodeName = "",
    ports = [],
    addresses = [],
    metadata,
    counters,
    lists,
  } = response;
  const number = (field: Wrapped): number => Number(field?.value ?? 0);
  const [matchName, region, loaded] = ["stadion-match", "stadion-region", "stadion-loaded"].map(header);
  return {
    state: "Allocated",
    gameServerName,
    ...(matchName && { matchName }),
    ports: ports.map(({ name = "", port = 0 }) => ({ name, port })),
    address,
    addresses: addresses.map(({ type = "", address: each = "" }) => ({ type, address: each })),
    nodeName,
    source,
    metadata: { labels: metadata?.labels ?? {}, annotations: metadata?.annotations ?? {} },
    ...(region && { region }),
    ...(counters && {
      counters: mapValues(counters, (each) => ({ count: number(each.count), capacity: number(each.capacity) })),
    }),
    ...(lists && {
      lists: mapValues(lists, (each) => ({ values: each.values ?? [], capacity: number(each.capacity) })),
    }),
    ...(loaded && { loaded: loaded === "true" }),
  };
}
