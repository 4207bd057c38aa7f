import { writtenAllocationSpecSchema, type AllocationRequest, type AllocationSpec } from "./allocation.js";
import { z } from "zod";
import { int64, noted, text } from "./fields.js";
import { deepFreeze, isJsonObject } from "./json.js";
import { admitLatencies, latenciesSchema, latencySchema } from "./latencies.js";
import { REQUEST_ID_LENGTH_MAX, WAIT_SECONDS_MAX } from "./limits.js";
import { Findings, type Problem } from "./problems.js";
import { admitAllocationSpec } from "./rules/allocation.js";
import { conform } from "./shape.js";
import { checkSize } from "./size.js";

/** Any Ready server. Every request that gives no spec has this very object, so a pool may test for it with `===`. */
export const DEFAULT_ALLOCATION_SPEC: AllocationSpec = deepFreeze({
  scheduling: "Packed",
  selectors: [{ gameServerState: "Ready" }],
});

const REQUEST_ID = new RegExp(`^[^\\p{Cc}\\p{Cs}\\p{Zl}\\p{Zp}]{1,${REQUEST_ID_LENGTH_MAX}}$`, "u");

const seconds = noted(z.number().min(0).max(WAIT_SECONDS_MAX), {
  expected: `a number from 0 to ${WAIT_SECONDS_MAX}`,
}).optional();

const requestSchema = writtenAllocationSpecSchema.extend({
  requestId: noted(text.regex(REQUEST_ID), {
    expected: `1 to ${REQUEST_ID_LENGTH_MAX} printable characters`,
  }).optional(),
  waitSeconds: seconds,
  waitLoadedSeconds: seconds,
  latencies: latenciesSchema.optional(),
  maxLatencyMs: latencySchema.optional(),
  deadline: noted(int64, { expected: "a time in whole Unix milliseconds" }).optional(),
});

export type ParsedAllocationRequest = { ok: true; request: AllocationRequest } | { ok: false; problems: Problem[] };

/** Most requests carry no spec. Anything else, right or wrong, is left to the schema. */
function readPlainRequest(body: Record<string, unknown>): AllocationRequest | undefined {
  const request: AllocationRequest = { spec: DEFAULT_ALLOCATION_SPEC };
  for (const key in body) {
    const value = body[key];
    if (value === undefined || value === null) continue;
    if (key === "requestId" && typeof value === "string" && REQUEST_ID.test(value)) request.requestId = value;
    else if (typeof value !== "number" || value < 0) return undefined;
    else if (key === "deadline" && Number.isSafeInteger(value)) request.deadline = value;
    else if (key === "waitSeconds" && value <= WAIT_SECONDS_MAX) request.waitSeconds = value;
    else if (key === "waitLoadedSeconds" && value <= WAIT_SECONDS_MAX) request.waitLoadedSeconds = value;
    else return undefined;
  }
  return request;
}

/** Reads a GameServerAllocation's `spec` with `requestId`, the two waits, the latencies and `deadline` beside its fields. */
export function parseAllocationRequest(body: unknown): ParsedAllocationRequest {
  const plain = isJsonObject(body) && readPlainRequest(body);
  if (plain) return { ok: true, request: plain };
  const findings = new Findings();
  const at = findings.root;
  if (!checkSize(body, at)) return { ok: false, problems: findings.list() };
  const { requestId, waitSeconds, waitLoadedSeconds, deadline, latencies, maxLatencyMs, ...written } = conform(
    requestSchema,
    body,
    at,
  );
  const request: AllocationRequest = { spec: admitAllocationSpec(written, at) };
  const regions = (latencies ?? maxLatencyMs) === undefined ? undefined : admitLatencies(latencies, maxLatencyMs, at);
  if (regions) request.spec.regions = regions;
  if (requestId !== undefined) request.requestId = requestId;
  if (waitSeconds !== undefined) request.waitSeconds = waitSeconds;
  if (waitLoadedSeconds !== undefined) request.waitLoadedSeconds = waitLoadedSeconds;
  if (deadline !== undefined) request.deadline = deadline;
  return findings.problems.length > 0 ? { ok: false, problems: findings.list() } : { ok: true, request };
}
