import { describe, expect, test } from "vitest";
import { HostLink } from "../../../services/supervisor/hosts/link.js";
import { SYNCING_SERVERS_MAX, SyncQueue } from "../../../services/supervisor/hosts/sync-queue.js";
import { ReviewPace } from "../../../services/supervisor/shard/review-pace.js";

describe("the pause between a busy pool's reviews", () => {
  const pauseWith = (pace: ReviewPace, pools: number, now: number) =>
    Array.from({ length: pools }, (_, pool) => pace.pauseFor(`pool-${pool}`, now)).at(-1);

  test.each([
    [1, 25],
    [8, 200],
    [1000, 1000],
  ])("with %i busy pools is %i ms", (pools, pause) => {
    expect(pauseWith(new ReviewPace(), pools, 0)).toBe(pause);
  });

  test("outlasts the rush by one second, and no longer", () => {
    const pace = new ReviewPace();
    pauseWith(pace, 8, 0);
    expect([1000, 2000].map((now) => pauseWith(pace, 1, now))).toEqual([200, 25]);
  });
});

describe("hosts that are to say what they run", () => {
  function queueOf(...sizes: number[]) {
    const queue = new SyncQueue();
    const links = sizes.map((size, at) => {
      const link = Object.assign(new HostLink(`host-${at}`, 0), { session: 1, wantsSync: true });
      for (let server = 0; server < size; server++) link.servers.set(`uid-${server}`, "key");
      queue.add(link);
      return link;
    });
    const ask = () => [...queue.take()].map((link) => (link.beginSync(1, new Set()), link.host));
    return { queue, links, ask };
  }
  const half = SYNCING_SERVERS_MAX / 2;

  test("are asked together while they are small", () => {
    expect(queueOf(3, 0, 40).ask()).toEqual(["host-0", "host-1", "host-2"]);
  });

  test("take turns once they are large, however large", () => {
    const { queue, links, ask } = queueOf(10 * half, half, half, half);
    expect([ask(), ask(), queue.hasNext]).toEqual([["host-0"], [], false]);
    links[0]!.finishSync(0);
    expect([queue.hasNext, ask()]).toEqual([true, ["host-1", "host-2"]]);
  });

  test("do not wait for one that is silent, or that does not answer", () => {
    const { queue, links, ask } = queueOf(2 * half, 2 * half, 2 * half);
    ask();
    links[0]!.liveness = "Silent";
    expect(ask()).toEqual(["host-1"]);
    links[1]!.awaitPages(links[1]!.sync!, 0);
    links[1]!.retrySyncIfDue(60_000);
    queue.add(links[1]!);
    expect(ask()).toEqual(["host-2"]);
  });
});
