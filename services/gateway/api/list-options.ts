/** Which version and which part of a collection a request is about, by Kubernetes' rules. */
import { ApiError, badRequest } from "../http/status.js";
import { wholeNumberOf, type Call } from "./call.js";

export interface PageStart {
  version: number;
  /** The key of the last row on the page before. */
  after: string;
}

function refuse(field: string, why: string): never {
  const details = { group: "meta.k8s.io", kind: "ListOptions" };
  const causes = [{ reason: "FieldValueForbidden", message: why, field }];
  throw new ApiError(422, "Invalid", `ListOptions is invalid: ${field}: ${why}`, { ...details, causes });
}

/** The version that the request names, unless any will do. Informers know this refusal, and list afresh. */
export function namedVersion({ query, context }: Call): number | undefined {
  const [named, current] = [wholeNumberOf(query, "resourceVersion"), context.model.store.version];
  if (!named || named <= current) return named || undefined;
  const causes = [{ reason: "ResourceVersionTooLarge", message: "Too large resource version" }];
  const message = `Too large resource version: ${named}, current: ${current}: read again without resourceVersion`;
  throw new ApiError(504, "Timeout", message, { causes });
}

export function checkWatchOptions({ query }: Call): void {
  const match = query.get("resourceVersionMatch") ?? "";
  if (query.has("sendInitialEvents") && match !== "NotOlderThan")
    refuse("resourceVersionMatch", "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan");
  if (match && !query.has("sendInitialEvents"))
    refuse("resourceVersionMatch", "it is forbidden for a watch without sendInitialEvents: leave it out");
}

export function limitOf({ query }: Call): number {
  return /^-\d+$/.test(query.get("limit") ?? "") ? Infinity : wholeNumberOf(query, "limit") || Infinity;
}

export function continueToken({ version, after }: PageStart): string {
  return Buffer.from(`${version} ${after}`).toString("base64url");
}

function readContinueToken(token: string): PageStart {
  const [, version, after] = /^(\d{1,16}) (.+)$/.exec(Buffer.from(token, "base64url").toString()) ?? [];
  if (after === undefined) throw badRequest("continue is not a token from an earlier page: list again from the start");
  return { version: Number(version), after };
}

function matchOf({ query }: Call): string {
  const [match, version] = [query.get("resourceVersionMatch") ?? "", query.get("resourceVersion")];
  if (query.has("sendInitialEvents")) refuse("sendInitialEvents", "it is forbidden for a list: add watch=true");
  if (match === "") return match;
  if (match !== "Exact" && match !== "NotOlderThan") refuse("resourceVersionMatch", "use Exact or NotOlderThan");
  if (!version) refuse("resourceVersionMatch", "it is forbidden without resourceVersion: give both or neither");
  if (query.get("continue")) refuse("resourceVersionMatch", "it is forbidden with continue: leave it out");
  if (match === "Exact" && version === "0") refuse("resourceVersionMatch", "Exact needs a version other than 0");
  return match;
}

export function startOf(call: Call): PageStart {
  const [match, token] = [matchOf(call), call.query.get("continue")];
  const named = namedVersion(call);
  if (token && named) throw badRequest("specifying resource version is not allowed when using continue");
  if (token) return readContinueToken(token);
  // The first page at a named version is of exactly that version.
  const isExact = match === "Exact" || (match === "" && limitOf(call) < Infinity);
  return { version: (isExact ? named : undefined) ?? call.context.model.store.version, after: "" };
}
