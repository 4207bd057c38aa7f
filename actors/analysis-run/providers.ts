import { z } from "zod";
import {
  attempt,
  parseNumber,
  selectJsonPath,
  selectsWholeDocument,
  type Outcome,
} from "../../protocol/conditions/index.js";
import type { HttpCall, HttpResult, SetStatus } from "../../protocol/messages/index.js";
import type { HealthBaseline, RevisionSide } from "../../protocol/records/index.js";
import {
  exceededLimit,
  RESOURCE_DEPTH_MAX,
  type AnalysisProvider,
  type PrometheusProvider,
  type WebProvider,
} from "../../protocol/resources/index.js";

const WEB_TIMEOUT_SECONDS = 10;
const PROMETHEUS_TIMEOUT_SECONDS = 30;

/** What a condition sees as `result`, or why there is none. */
export type Reading = Outcome<unknown> & { warnings?: string[] };

export function refusal(message: string): Outcome<never> {
  return { ok: false, message };
}

function headersOf(written: WebProvider["headers"], defaults: Record<string, string>): Record<string, string> {
  return { ...defaults, ...Object.fromEntries((written ?? []).map(({ key, value }) => [key.toLowerCase(), value])) };
}

function webCall(web: WebProvider): Omit<HttpCall, "id"> {
  const { url, method = "GET", headers, body, jsonBody, timeoutSeconds, insecure } = web;
  const isJson = jsonBody !== undefined;
  return {
    url,
    method,
    headers: headersOf(headers, isJson ? { "content-type": "application/json" } : {}),
    body: isJson ? JSON.stringify(jsonBody) : body,
    timeoutMs: (timeoutSeconds || WEB_TIMEOUT_SECONDS) * 1000,
    insecure,
  };
}

function prometheusCall({ address, query, timeout, headers, insecure }: PrometheusProvider): Omit<HttpCall, "id"> {
  const url = new URL(address);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/api/v1/query`;
  // GET, because read-only proxies in front of Prometheus often refuse POST.
  url.searchParams.set("query", query);
  const timeoutMs = (timeout || PROMETHEUS_TIMEOUT_SECONDS) * 1000;
  return { url: url.href, method: "GET", headers: headersOf(headers, {}), timeoutMs, insecure };
}

/** Undefined for `fleetHealth` and `matches`, which need no outside work. */
export function httpCallFor({ web, prometheus }: AnalysisProvider): Omit<HttpCall, "id"> | undefined {
  return web ? webCall(web) : prometheus && prometheusCall(prometheus);
}

function parseJson(body: string): Outcome<unknown> {
  return attempt((): unknown => JSON.parse(body));
}

function readWeb({ jsonPath }: WebProvider, status: number, body: string): Reading {
  if (status < 200 || status > 299) return refusal(`the answer has status ${status}`);
  const json = parseJson(body);
  if (!json.ok) {
    // A proxy's error page is not the field that the condition is about, and would equal none of its bad values.
    const needsJson = jsonPath && !selectsWholeDocument(jsonPath);
    return needsJson ? refusal(`jsonPath ${jsonPath}: the answer is not JSON`) : { ok: true, value: body };
  }
  if (exceededLimit(json.value, Infinity)) {
    return refusal(`the answer is nested deeper than ${RESOURCE_DEPTH_MAX} levels`);
  }
  if (!jsonPath) return json;
  const selected = selectJsonPath(jsonPath, json.value);
  return selected.ok ? selected : refusal(`jsonPath ${jsonPath}: ${selected.message}`);
}

const isNumber = z.custom<number>((value) => value !== undefined);
const sampleSchema = z.tuple([z.number(), z.string().transform(parseNumber).pipe(isNumber)]);
const prometheusErrorSchema = z.object({ status: z.literal("error"), error: z.string() });
const prometheusAnswerSchema = z.object({
  data: z.object({ resultType: z.string(), result: z.unknown() }),
  warnings: z.array(z.string()).nullish(),
});
const PROMETHEUS_RESULTS = new Map<string, z.ZodType>([
  ["scalar", sampleSchema.transform(([, value]) => value)],
  ["vector", z.array(z.object({ value: sampleSchema }).transform(({ value }) => value[1]))],
  [
    "matrix",
    z
      .array(z.object({ values: z.array(sampleSchema) }))
      .transform((series) => series.flatMap(({ values }) => values.map(([, value]) => value))),
  ],
]);

function readPrometheus(status: number, body: string): Reading {
  const parsed = parseJson(body);
  const json = parsed.ok ? parsed.value : undefined;
  const refused = prometheusErrorSchema.safeParse(json).data;
  if (refused) return refusal(`Prometheus refused the query: ${refused.error}`);
  const answer = status === 200 ? prometheusAnswerSchema.safeParse(json).data : undefined;
  if (!answer) return refusal(`the answer (status ${status}) is not from Prometheus' query API`);
  const { resultType, result } = answer.data;
  const value = PROMETHEUS_RESULTS.get(resultType)?.safeParse(result).data;
  if (value !== undefined) return { ok: true, value, warnings: answer.warnings ?? undefined };
  return refusal(`the query gives a ${resultType}: it must give a scalar, or a vector or matrix of numbers`);
}

export function readHttpResult({ web }: AnalysisProvider, result: HttpResult): Reading {
  if ("problem" in result) return refusal(result.problem);
  return web ? readWeb(web, result.status, result.body) : readPrometheus(result.status, result.body);
}

export function sideOf({ fleetHealth }: AnalysisProvider): RevisionSide | undefined {
  return fleetHealth && (fleetHealth.revision ?? "current");
}

/** A set that its pool has yet to make has done nothing so far. */
export function baselineOf(set: SetStatus | undefined): HealthBaseline {
  if (!set) return { created: 0, failures: 0, allocations: 0, alive: 0 };
  return { created: set.created, failures: set.failures, allocations: set.allocations, alive: set.replicas };
}

export function readFleetHealth(name: string, set: SetStatus | undefined, baseline: HealthBaseline): Reading {
  if (!set) return refusal(`GameServerSet ${name} does not exist`);
  // A repeated answer may be older than the baseline.
  const since = (total: "created" | "failures" | "allocations"): number => Math.max(0, set[total] - baseline[total]);
  const failures = since("failures");
  const observed = baseline.alive + since("created");
  const value = {
    ready: set.readyReplicas,
    allocated: set.allocatedReplicas,
    reserved: set.reservedReplicas,
    allocations: since("allocations"),
    failures,
    observed,
    failureRate: observed > 0 ? failures / observed : 0,
  };
  return { ok: true, value };
}
