import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { NodeCheck } from "../../../../services/lib/journal/node-check.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function connectedTo(first: string) {
  const connection: { node: string | undefined } = { node: first };
  const comparisons: { resolve(value?: unknown): void; reject(error: Error): void }[] = [];
  const check = new NodeCheck(
    () => connection.node,
    () => new Promise((resolve, reject) => comparisons.push({ resolve, reject })),
  );
  return { connection, comparisons, check };
}

test("writes wait from the loss of a connection until the ends have been compared on the next", async () => {
  const { connection, comparisons, check } = connectedTo("first");
  expect(check.whyWait()).toBeUndefined();
  connection.node = undefined;
  expect(check.whyWait()).toBe("there is no connection to NATS");
  connection.node = "restarted";
  expect([check.whyWait(), check.whyWait()]).toEqual(Array(2).fill(expect.stringContaining("has not been checked")));
  expect(comparisons).toHaveLength(1);

  comparisons[0]!.reject(new Error("shard 3 is short"));
  await vi.advanceTimersByTimeAsync(250);
  expect(check.whyWait()).toContain("shard 3 is short");
  comparisons[1]!.resolve();
  await vi.advanceTimersByTimeAsync(0);
  expect(check.whyWait()).toBeUndefined();
});

test("a comparison that is never answered delays no later one, and one for an earlier node does not count", async () => {
  const { connection, comparisons, check } = connectedTo("first");
  for (const node of ["second", "third", "third"]) {
    connection.node = node;
    check.whyWait();
    await vi.advanceTimersByTimeAsync(250);
  }
  comparisons[0]!.resolve();
  await vi.advanceTimersByTimeAsync(0);
  expect(check.whyWait()).toBeDefined();
  comparisons[2]!.resolve();
  await vi.advanceTimersByTimeAsync(0);
  expect(check.whyWait()).toBeUndefined();
});
