import { expect, test } from "vitest";
import { GONE_MAX, GoneActors, REASON_BYTES_MAX, withStep } from "../../../../services/supervisor/runtime/history.js";
import { record } from "../../../support/gateway.js";

function keptOf(count: number, annotation: string): boolean[] {
  const gone = new GoneActors();
  const keys = Array.from({ length: count }, (_, index) => String(index));
  for (const key of keys) gone.keep(key, record("GameServer", key, { meta: { annotations: { annotation } } }), []);
  return keys.map((key) => gone.get(key) !== undefined);
}

test("a shard keeps the latest ended actors, and fewer of large ones", () => {
  expect(keptOf(600, "small").indexOf(true)).toBe(600 - GONE_MAX.count);
  const kept = keptOf(600, "x".repeat(80_000));
  expect(kept.at(-1)).toBe(true);
  expect(kept.filter(Boolean).length * 80_000).toBeLessThan(GONE_MAX.bytes);
});

test("a long reason is cut between characters", () => {
  const step = { at: 0, event: "any", sender: "shard", from: "Ready", to: "Ready", reason: "é".repeat(5000) };
  const reason = withStep(undefined, step, "GameServer")[0]!.reason!;
  expect(reason).toMatch(/^é+…$/);
  expect(Buffer.byteLength(reason)).toBeLessThanOrEqual(REASON_BYTES_MAX);
});
