import { expect, test } from "vitest";
import { Unacknowledged } from "../../../../services/lib/bus/index.js";

function sentAt(now: number): Unacknowledged<string, number> {
  const waiting = new Unacknowledged<string, number>({ firstMs: 2, maxMs: 8 });
  waiting.add("a", 1, now);
  return waiting;
}

test("a message is due after each wait of the back-off, until it is deleted", () => {
  const waiting = sentAt(0);
  const times = Array.from({ length: 25 }, (_, now) => now);
  expect(times.filter((now) => waiting.due(now).length > 0)).toEqual([2, 6, 14, 22]);
  waiting.delete("a");
  expect(waiting.due(100)).toEqual([]);
});

test("a clock that is set back delays no resend", () => {
  expect(sentAt(3_600_000).due(0)).toEqual([["a", 1]]);
});
