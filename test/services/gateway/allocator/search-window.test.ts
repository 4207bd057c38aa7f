import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { poolAddress } from "../../../../protocol/addresses.js";
import { SEARCH_WINDOW, SearchWindow, type Place } from "../../../../services/gateway/allocator/search-window.js";
import { systemClock } from "../../../../services/lib/bus/index.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("the window doubles in each round of quick searches, up to its limit, and one slow round closes it again", async () => {
  const window = new SearchWindow({ ...systemClock, now: Date.now });
  const open: Place[] = [];
  const begun: number[] = [];
  for (let index = 0; index < 5000; index++) {
    const place = window.enter(poolAddress("default", "arena"), 60_000);
    void Promise.resolve(place.turn).then(() => [open.push(place), begun.push(index)]);
  }
  const widths: number[] = [];
  for (const tookMs of [10, 10, 10, 10, 300, 300, 10, 10]) {
    await vi.advanceTimersByTimeAsync(tookMs);
    widths.push(open.length);
    for (const place of open.splice(0)) place.leave();
  }
  const { min, max } = SEARCH_WINDOW;
  expect(widths).toEqual([min, 2 * min, 4 * min, max, max, min, min, 2 * min]);
  expect(begun).toEqual([...begun.keys()]);
});
