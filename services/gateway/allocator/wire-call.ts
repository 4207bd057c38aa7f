/** What the allocator's REST and gRPC routes share: credentials, headers and status codes. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { status as Code } from "@grpc/grpc-js";
import { ALLOCATION_BODY_BYTES_MAX, failureOfProblems } from "../../../protocol/allocation-body.js";
import { isFailure, StadionError, type ErrorCode } from "../../../protocol/errors.js";
import {
  dnsLabelError,
  parseAllocationRequest,
  type AllocationStatus,
  type JsonObject,
} from "../../../protocol/resources/index.js";
import type { GatewayContext } from "../context.js";
import { callerOf, TOO_MANY } from "../http/entrance.js";
import { ApiError } from "../http/status.js";
import type { Allocator } from "./allocator.js";
import { asForwarded, FORWARDED_HEADER } from "./clusters/forwarded.js";
import { readWireRequest, wireFieldOf, wireResponseOf, type WireForm } from "./wire.js";

/** An outcome other than a server. REST shows the same code in its body. */
export interface WireFailure {
  code: Code;
  message: string;
}

export interface WireCall {
  request: IncomingMessage;
  response: ServerResponse;
  form: WireForm;
  /** Throws a `StadionError` for a body that cannot be decoded. */
  decode(body: Buffer): unknown;
  deadline?: number;
}

const CODE_OF_ERROR: Partial<Record<ErrorCode, Code>> = {
  Invalid: Code.INVALID_ARGUMENT,
  Forbidden: Code.PERMISSION_DENIED,
  Busy: Code.UNAVAILABLE,
  Unavailable: Code.UNAVAILABLE,
};
// A body that is too large is not RESOURCE_EXHAUSTED, which to these callers means "no server".
const CODE_OF_HTTP: Record<number, Code> = {
  400: Code.INVALID_ARGUMENT,
  401: Code.UNAUTHENTICATED,
  403: Code.PERMISSION_DENIED,
  413: Code.INVALID_ARGUMENT,
};
/** The same text as in Agones, because some clients match on it. */
export const NO_SERVER = "there is no available GameServer to allocate";

function numberIn(header: string | string[] | undefined): unknown {
  return typeof header === "string" && /^\d+(\.\d+)?$/.test(header) ? Number(header) : header;
}

/** Node reads a header's bytes as Latin-1, and an id or a name must be the same text on every route. */
const textIn = (header: string): string => Buffer.from(header, "latin1").toString();

function latenciesIn(header: string): unknown {
  try {
    return JSON.parse(textIn(header));
  } catch {
    const shown = JSON.stringify(textIn(header).slice(0, 100));
    throw new StadionError(
      "Invalid",
      `Stadion-Latencies is ${shown}: write JSON such as {"ann": {"eu": 25, "us": 110}}`,
    );
  }
}

/** Agones' messages have no field for these. */
export function setGrantHeaders(response: ServerResponse, { matchName, loaded, region }: AllocationStatus): void {
  if (matchName !== undefined) response.setHeader("Stadion-Match", matchName);
  if (region !== undefined) response.setHeader("Stadion-Region", region);
  if (loaded !== undefined) response.setHeader("Stadion-Loaded", String(loaded));
}

/** `requestId`, the two waits and the latencies, not yet validated. Throws a `StadionError`. */
export function optionsInHeaders({ headers }: IncomingMessage): JsonObject {
  const { "idempotency-key": key, "stadion-wait-seconds": wait, "stadion-wait-loaded-seconds": waitLoaded } = headers;
  const { "stadion-latencies": latencies, "stadion-max-latency-ms": maxLatency } = headers;
  return {
    requestId: typeof key === "string" ? textIn(key) : key,
    latencies: typeof latencies === "string" ? latenciesIn(latencies) : latencies,
    maxLatencyMs: numberIn(maxLatency),
    waitSeconds: numberIn(wait),
    waitLoadedSeconds: numberIn(waitLoaded),
  };
}

function checkNamespace(namespace: unknown): string {
  if (namespace === undefined || namespace === "") return "default";
  const problem = typeof namespace === "string" ? dnsLabelError(namespace) : "must be a text";
  if (problem === undefined) return namespace as string;
  const shown = typeof namespace === "string" ? JSON.stringify(namespace.slice(0, 100)) : "of the wrong type";
  throw new StadionError("Invalid", `namespace is ${shown}: it ${problem}`);
}

/** A browser sends its client certificate automatically, whichever page makes the request. */
function refuseForeignOrigin({ headers }: IncomingMessage): void {
  const { origin, host = headers[":authority"] } = headers;
  if (origin === undefined || (URL.canParse(origin) && new URL(origin).host === host)) return;
  throw new StadionError("Forbidden", "the request has a foreign Origin: allocate from a service, not from a web page");
}

export function wireFailureOf(error: unknown, { log }: GatewayContext): WireFailure {
  if (error instanceof StadionError)
    return { code: CODE_OF_ERROR[error.code] ?? Code.INTERNAL, message: error.message };
  if (error instanceof ApiError) return { code: CODE_OF_HTTP[error.code] ?? Code.INTERNAL, message: error.message };
  log.error({ err: error }, "could not answer an allocation");
  return { code: Code.INTERNAL, message: "an internal error occurred: see the gateway's log" };
}

export type ServeWireCall = (call: WireCall) => Promise<{ granted: object } | WireFailure>;

export interface AdmittedCall {
  body: Buffer;
  /** Throws unless the caller may allocate there. */
  authorize(namespace: string): void;
  onHangUp(this: void, run: () => void): void;
}

/** Checks the credential, and reads the body once it is the caller's turn. */
export async function admitCaller(
  context: GatewayContext,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<AdmittedCall | WireFailure> {
  refuseForeignOrigin(request);
  const isPlain = !(request.socket instanceof TLSSocket);
  if (isPlain && !context.dev) {
    // Its credential is ignored, so that nobody comes to rely on sending a token without TLS.
    const message = "allocation needs a credential, and so TLS: send it over https, to the api or the grpc port";
    return { code: Code.UNAUTHENTICATED, message };
  }
  const identity = isPlain ? undefined : await context.authenticate(request);
  const caller = callerOf(request, identity);
  if (context.entrance.refuses(caller)) return { code: Code.UNAVAILABLE, message: TOO_MANY };

  let hasHungUp = false;
  let hangUp: (() => void) | undefined;
  response.on("close", () => ((hasHungUp = true), hangUp?.()));
  const body = await context.bodies.read(request, ALLOCATION_BODY_BYTES_MAX);
  await context.entrance.turn(caller);
  if (hasHungUp) return { code: Code.CANCELLED, message: "the caller has hung up" };
  return {
    body,
    authorize: (namespace) => identity && context.authorize(identity, "create", "GameServerAllocation", namespace),
    onHangUp: (run) => void (hasHungUp ? run() : (hangUp = run)),
  };
}

export function wireCalls(context: GatewayContext, allocator: Allocator): ServeWireCall {
  const serve: ServeWireCall = async ({ request, response, form, decode, deadline }) => {
    const admitted = await admitCaller(context, request, response);
    if ("code" in admitted) return admitted;
    const written = readWireRequest(decode(admitted.body), form);
    const namespace = checkNamespace(written.namespace);
    admitted.authorize(namespace);

    const parsed = parseAllocationRequest(Object.assign(written.spec, optionsInHeaders(request), { deadline }));
    if (!parsed.ok) {
      const problems = parsed.problems.map((problem) => ({ ...problem, field: wireFieldOf(problem.field) }));
      return { code: Code.INVALID_ARGUMENT, message: failureOfProblems(problems).error.message };
    }
    const forwarded = request.headers[FORWARDED_HEADER];
    const asked = typeof forwarded === "string" ? asForwarded(parsed.request, forwarded) : parsed.request;
    const reply = await allocator.allocate(namespace, asked, admitted.onHangUp, deadline);
    if (isFailure(reply))
      return { code: CODE_OF_ERROR[reply.error.code] ?? Code.INTERNAL, message: reply.error.message };
    if (reply.state === "Allocated") {
      setGrantHeaders(response, reply);
      const granted = wireResponseOf(reply, form);
      const { loaded, region } = reply;
      // A strict reader of Agones' message refuses further fields, so they come only to a caller that asked.
      const hasRegion = parsed.request.spec.regions !== undefined;
      return {
        granted: loaded === undefined && !hasRegion ? granted : { ...granted, loaded, ...(hasRegion && { region }) },
      };
    }
    return { code: Code.RESOURCE_EXHAUSTED, message: reply.reason ? `${NO_SERVER}: ${reply.reason}` : NO_SERVER };
  };
  return (call) => serve(call).catch((error: unknown) => wireFailureOf(error, context));
}
