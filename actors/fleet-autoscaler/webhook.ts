import { backOffMs } from "../../protocol/back-off.js";
import { attempt } from "../../protocol/conditions/index.js";
import { structField } from "../../protocol/go-json.js";
import type { HttpCall, HttpResult } from "../../protocol/messages/index.js";
import type { FleetView, ScalingDecision, WebhookMemo } from "../../protocol/records/index.js";
import {
  getOwn,
  isJsonObject,
  mapValues,
  REPLICAS_MAX,
  type FleetStatus,
  type WebhookPolicy,
} from "../../protocol/resources/index.js";

const WEBHOOK_TIMEOUT_MS = 15_000;
/** A call with no answer this long after its timeout was lost. */
const LOST_AFTER_MS = 2000;
/** The first retry after a failure, and the shortest gap that waiting requests can bring about. */
const GAP_MS_MIN = 1000;
const SERVICE_PORT = 8000;

function urlOf({ url, service, caBundle }: WebhookPolicy): string {
  if (!service) return url ?? "";
  const host = `${service.name}.${service.namespace || "default"}.svc:${service.port ?? SERVICE_PORT}`;
  return `${caBundle ? "https" : "http"}://${host}/${(service.path ?? "").replace(/^\//, "")}`;
}

function unlessEmpty<Value extends object>(value: Value | undefined): Value | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}

/** A webhook that was written for Agones knows nothing of closed matches, and so is told that they are full. */
function withClosedAsFull({ status, closedRoom }: FleetView): FleetStatus {
  if (!closedRoom) return status;
  const fill = (sums: FleetStatus["counters"], room: Record<string, number> | undefined): FleetStatus["counters"] =>
    sums &&
    mapValues(sums, (sum, key) => {
      const closed = getOwn(room, key) ?? 0;
      const allocatedCount = Math.min(sum.allocatedCount + closed, sum.allocatedCapacity);
      return { ...sum, count: sum.count + closed, allocatedCount };
    });
  const { counters, lists, players } = status;
  return {
    ...status,
    counters: fill(counters, closedRoom.counters),
    lists: fill(lists, closedRoom.lists),
    players: players && { ...players, count: players.count + (closedRoom.players ?? 0) },
  };
}

/** Agones' FleetAutoscaleReview. `waiting` is Stadion's addition, and is left out when it is 0. */
export function webhookCall(
  policy: WebhookPolicy,
  subject: { uid: string; name: string; namespace: string },
  fleet: FleetView,
): HttpCall {
  const metadata = { labels: unlessEmpty(fleet.labels), annotations: unlessEmpty(fleet.annotations) };
  const request = { ...subject, status: withClosedAsFull(fleet), ...metadata, waiting: fleet.waiting || undefined };
  return {
    id: subject.uid,
    url: urlOf(policy),
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ request, response: null }),
    timeoutMs: WEBHOOK_TIMEOUT_MS,
    followsRedirects: true,
    ca: policy.caBundle ? atob(policy.caBundle) : undefined,
  };
}

function failed(code: "WebhookUnreachable" | "WebhookWrong", problem: string): ScalingDecision {
  return { outcome: "failed", reason: { code, message: `the webhook ${problem}` } };
}

export function readWebhookAnswer(result: HttpResult): ScalingDecision {
  if ("problem" in result) return failed("WebhookUnreachable", `failed: ${result.problem}`);
  if (result.status !== 200) return failed("WebhookWrong", `answered with status ${result.status}, not 200`);
  const body = attempt((): unknown => JSON.parse(result.body));
  const response = body.ok ? structField(body.value, "response") : undefined;
  // Many serializers leave out a false and a 0, and Go reads what is absent as those.
  const scale = isJsonObject(response) ? (structField(response, "scale") ?? false) : undefined;
  const replicas = structField(response, "replicas") ?? 0;
  if (typeof scale !== "boolean") {
    return failed("WebhookWrong", 'did not answer with JSON such as {"response":{"scale":true,"replicas":5}}');
  }
  if (!scale)
    return { outcome: "keep", reason: { code: "WebhookKeepsSize", message: "the webhook asks for no change" } };
  if (typeof replicas !== "number" || !Number.isInteger(replicas) || replicas < 0 || replicas > REPLICAS_MAX) {
    const given = typeof replicas === "number" ? `${replicas} replicas` : "replicas that are not a number";
    return failed("WebhookWrong", `asked for ${given}: it must be a whole number from 0 to ${REPLICAS_MAX}`);
  }
  return {
    outcome: "size",
    replicas,
    reason: { code: "WebhookSetsSize", message: `the webhook asks for ${replicas}` },
  };
}

/** Requests that have begun to wait cannot wait for the next interval, so they bring the next call forward. */
export function nextCallAt({ askAt, callId, answeredAt, sawWaiting }: WebhookMemo, waiting: number): number {
  const isUrgent = waiting > 0 && !sawWaiting && callId === undefined && answeredAt !== undefined;
  return isUrgent ? Math.min(askAt, answeredAt + GAP_MS_MIN) : askAt;
}

export function afterAsking(memo: WebhookMemo, callId: string, waiting: number, now: number): WebhookMemo {
  return { ...memo, callId, sawWaiting: waiting > 0, askAt: now + WEBHOOK_TIMEOUT_MS + LOST_AFTER_MS };
}

export function afterAnswer(memo: WebhookMemo, answer: ScalingDecision, intervalMs: number, now: number): WebhookMemo {
  const failuresInARow = answer.outcome === "failed" ? memo.failuresInARow + 1 : 0;
  const waitMs =
    failuresInARow > 0 ? backOffMs({ firstMs: GAP_MS_MIN, maxMs: intervalMs }, failuresInARow - 1) : intervalMs;
  return { answer, answeredAt: now, failuresInARow, askAt: now + waitMs, sawWaiting: memo.sawWaiting };
}
