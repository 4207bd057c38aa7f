/** Every call of the SDK that has one request and one answer. gRPC and HTTP both end here. */
import { status } from "@grpc/grpc-js";
import { unquotedNumber } from "../../../../protocol/go-json.js";
import type { SdkCall } from "../../../../protocol/messages/host-reports.js";
import type { PlayerStatus } from "../../../../protocol/resources/index.js";
import { getOwn } from "../../../../protocol/resources/json.js";
import {
  annotationKeyError,
  labelKeyError,
  labelValueError,
  SDK_METADATA_PREFIX,
} from "../../../../protocol/resources/labels.js";
import { INT64_MAX } from "../../../../protocol/resources/limits.js";
import { SdkError } from "./errors.js";
import { int64, playersOf } from "./game-server-message.js";
import type { SdkSession } from "./session.js";

/** A request as gRPC decodes it or as JSON spells it. Absent and null fields are unset. */
export type Fields = Record<string, unknown>;
export type UnaryCall = (session: SdkSession, request: Fields) => object | Promise<object>;

export const LIST_FIELDS = ["name", "capacity", "values"];

function invalid(field: string, kind: string): SdkError {
  return new SdkError(`${field} must be ${kind}`, status.INVALID_ARGUMENT);
}

function text(request: Fields, field: string): string {
  const value = request[field] ?? "";
  if (typeof value !== "string") throw invalid(field, "a string");
  return value;
}

function texts(request: Fields, field: string): string[] {
  const value = request[field] ?? [];
  if (!Array.isArray(value) || value.some((item) => typeof item !== "string"))
    throw invalid(field, "a list of strings");
  return value as string[];
}

/** gRPC wraps an optional number as `{value}`. */
function whole(request: Fields, field: string): number | undefined {
  const given = request[field] ?? undefined;
  if (given === undefined) return undefined;
  const value = typeof given === "object" ? (given as Fields).value : given;
  const number = unquotedNumber(value);
  if (typeof number !== "number" || !Number.isInteger(number) || Math.abs(number) > 2 ** 63) {
    throw invalid(field, "a whole number of at most 64 bits");
  }
  return Math.max(-INT64_MAX, Math.min(number, INT64_MAX));
}

function part(request: Fields, field: string): Fields {
  const value = request[field];
  if (typeof value !== "object" || value === null) throw new SdkError(`invalid argument. ${field} is missing`);
  return value as Fields;
}

function post(session: SdkSession, call: SdkCall): object {
  session.post(call);
  return {};
}

async function commit(session: SdkSession, call: SdkCall): Promise<object> {
  await session.commit(call);
  return {};
}

function setMetadata(session: SdkSession, call: "label" | "annotation", request: Fields): object {
  const [given, value] = [text(request, "key"), text(request, "value")];
  const key = SDK_METADATA_PREFIX + given;
  const keyError = call === "label" ? labelKeyError : annotationKeyError;
  const refuse = (what: string, written: string, problem: string | undefined): void => {
    if (!problem) return;
    throw new SdkError(
      `invalid ${call} ${what} ${JSON.stringify(written.slice(0, 100))}: ${problem}`,
      status.INVALID_ARGUMENT,
    );
  };
  refuse("key", given, keyError(given));
  refuse("key", key, keyError(key));
  if (call === "annotation") return post(session, { call, key, value, allocations: session.game.view().allocations });
  refuse("value", value, labelValueError(value));
  return post(session, { call, key, value });
}

function players({ game }: SdkSession): PlayerStatus {
  return playersOf(game.view(), game.pendingSteps()) ?? { count: 0, capacity: 0, ids: [] };
}

function counter({ game }: SdkSession, name: string): object {
  const found = getOwn(game.view().counters, name);
  if (!found) throw new SdkError(`counter not found: ${name}`);
  return { name, count: int64(found.count), capacity: int64(found.capacity) };
}

function list({ game }: SdkSession, name: string): object {
  const found = getOwn(game.view().lists, name);
  if (!found) throw new SdkError(`list not found: ${name}`);
  return { name, capacity: int64(found.capacity), values: found.values };
}

async function change(session: SdkSession, read: typeof list, call: SdkCall & { name: string }): Promise<object> {
  read(session, call.name);
  await session.commit(call);
  return read(session, call.name);
}

export const STABLE_CALLS = {
  Ready: (session) => post(session, { call: "ready", allocations: session.game.view().allocations }),
  Allocate: (session) => commit(session, { call: "allocate" }),
  Shutdown: (session) => post(session, { call: "shutdown" }),
  Reserve(session, request) {
    const seconds = whole(request, "seconds") ?? 0;
    return commit(session, { call: "reserve", allocations: session.game.view().allocations, seconds });
  },
  GetGameServer: (session) => session.gameServer(),
  SetLabel: (session, request) => setMetadata(session, "label", request),
  SetAnnotation: (session, request) => setMetadata(session, "annotation", request),
} satisfies Record<string, UnaryCall>;

export const ALPHA_CALLS = {
  PlayerConnect(session, request) {
    const id = text(request, "playerID");
    const { ids, capacity } = players(session);
    if (ids.includes(id)) return { bool: false };
    if (ids.length >= capacity) throw new SdkError("players are already at capacity");
    session.post({ call: "playerConnect", id });
    return { bool: true };
  },
  PlayerDisconnect(session, request) {
    const id = text(request, "playerID");
    const isConnected = players(session).ids.includes(id);
    if (isConnected) session.post({ call: "playerDisconnect", id });
    return { bool: isConnected };
  },
  SetPlayerCapacity(session, request) {
    const capacity = whole(request, "count") ?? 0;
    if (capacity < 0) throw invalid("count", "0 or more");
    return post(session, { call: "playerCapacity", capacity });
  },
  GetPlayerCapacity: (session) => ({ count: int64(players(session).capacity) }),
  GetPlayerCount: (session) => ({ count: int64(players(session).count) }),
  IsPlayerConnected: (session, request) => ({ bool: players(session).ids.includes(text(request, "playerID")) }),
  GetConnectedPlayers: (session) => ({ list: players(session).ids }),
} satisfies Record<string, UnaryCall>;

export const BETA_CALLS = {
  GetCounter: (session, request) => counter(session, text(request, "name")),
  UpdateCounter(session, request) {
    const update = part(request, "counterUpdateRequest");
    const [count, capacity] = [whole(update, "count"), whole(update, "capacity")];
    const countDiff = whole(update, "countDiff") || undefined;
    if ((count ?? capacity ?? countDiff) === undefined) {
      throw new SdkError("invalid argument. Give a count, a capacity, or a countDiff other than 0");
    }
    return change(session, counter, { call: "updateCounter", name: text(update, "name"), count, capacity, countDiff });
  },
  GetList: (session, request) => list(session, text(request, "name")),
  UpdateList(session, request) {
    const given = part(request, "list");
    const named = texts(part(request, "update_mask"), "paths");
    // The official Node.js SDK sends an empty mask, and only ever to set the capacity.
    const paths = named.length > 0 ? named : ["capacity"];
    if (paths.some((path) => !LIST_FIELDS.includes(path))) {
      throw new SdkError(`invalid argument. The update mask may name only ${LIST_FIELDS.join(", ")}`);
    }
    return change(session, list, {
      call: "updateList",
      name: text(given, "name"),
      capacity: paths.includes("capacity") ? (whole(given, "capacity") ?? 0) : undefined,
      values: paths.includes("values") ? texts(given, "values") : undefined,
    });
  },
  AddListValue: (session, request) =>
    change(session, list, { call: "addListValue", name: text(request, "name"), value: text(request, "value") }),
  RemoveListValue: (session, request) =>
    change(session, list, { call: "removeListValue", name: text(request, "name"), value: text(request, "value") }),
} satisfies Record<string, UnaryCall>;
