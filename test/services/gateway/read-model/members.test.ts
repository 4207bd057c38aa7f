import type { NatsConnection } from "nats";
import { expect, onTestFinished, test, vi } from "vitest";
import { encode } from "../../../../protocol/codec.js";
import { followMembers } from "../../../../services/gateway/read-model/members.js";
import { silentLogger } from "../../../../services/lib/log/index.js";

test("a supervisor is listed while its heartbeats come, and no timer is left once it is forgotten", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const subscribe = vi.fn();
  const reports: string[][] = [];
  const nats = { isClosed: () => false, subscribe } as unknown as NatsConnection;
  followMembers(nats, silentLogger, (members) => reports.push(members.map(({ id }) => id)));
  expect(vi.getTimerCount()).toBe(0);

  for (const gapMs of [250, 3000, 3000]) {
    subscribe.mock.lastCall![1].callback(null, { data: encode({ id: "a", claimed: [1], serving: [1] }) });
    vi.advanceTimersByTime(gapMs);
  }
  expect(reports).toEqual([["a"]]);
  vi.advanceTimersByTime(1000);
  expect(reports).toEqual([["a"], []]);
  expect(vi.getTimerCount()).toBe(0);
});
