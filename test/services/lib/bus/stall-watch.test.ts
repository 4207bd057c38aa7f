import { expect, test } from "vitest";
import { StallWatch, TICK_MS, type Traffic } from "../../../../services/lib/bus/stall-watch.js";

/** A connection on which a ping takes `way.roundTripMs`. */
function setUp(roundTripMs: number) {
  const way = { roundTripMs, now: 0, traffic: { bytesRead: 0, bytesWritten: 0 }, reconnectedAt: [] as number[] };
  let pongs: { at: number; arrive(): void }[] = [];
  const watch = new StallWatch({
    traffic: (): Traffic => way.traffic,
    ping: () => new Promise((arrive) => pongs.push({ at: way.now + way.roundTripMs, arrive })),
    reconnect() {
      way.reconnectedAt.push(way.now);
      [way.traffic, pongs] = [{ bytesRead: 0, bytesWritten: 0 }, []];
    },
  });
  async function run(milliseconds: number, eachTick = () => {}): Promise<void> {
    for (const end = way.now + milliseconds; way.now < end;) {
      way.now += TICK_MS;
      while (pongs[0] && pongs[0].at <= way.now) {
        way.traffic.bytesRead += 6;
        pongs.shift()!.arrive();
      }
      await Promise.resolve();
      way.traffic.bytesWritten += 200;
      eachTick();
      watch.tick();
    }
  }
  return { way, run };
}

test.each([10_000, 10_250])("across an ocean, a stall at %i ms is noticed within two seconds", async (stallAt) => {
  const { way, run } = setUp(300);
  await run(stallAt);
  expect(way.reconnectedAt).toEqual([]);
  way.roundTripMs = Infinity;
  await run(2000);
  expect(way.reconnectedAt).toHaveLength(1);
});

test("a pong that waits behind a large transfer, in either direction, is waited for", async () => {
  const { way, run } = setUp(300);
  await run(2000);
  way.roundTripMs = 4000;
  await run(4500, () => (way.traffic.bytesRead += 16_384));
  way.roundTripMs = 300;
  await run(8000);

  way.traffic.bytesWritten += 1_000_000;
  way.roundTripMs = 4000;
  await run(5000);
  expect(way.reconnectedAt).toEqual([]);
});

test("a way that is slower than expected is not given up over and over", async () => {
  const { way, run } = setUp(2500);
  await run(60_000);
  expect(way.reconnectedAt).toHaveLength(1);
});
