import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { planBuffer } from "../../../actors/fleet-autoscaler/buffer.js";
import { planCapacity } from "../../../actors/fleet-autoscaler/capacity.js";
import { rememberSize } from "../../../actors/fleet-autoscaler/scale-down-delay.js";
import { scheduleWindow } from "../../../actors/fleet-autoscaler/schedule.js";
import { readWebhookAnswer, webhookCall } from "../../../actors/fleet-autoscaler/webhook.js";
import type { FleetView, RecentSizes } from "../../../protocol/records/index.js";

const seeded = { seed: 20_302, numRuns: 2000 };
const upTo = (max: number, min = 0) => fc.integer({ min, max });

/** A fleet whose free servers are as the template made them, and whose Allocated ones have the given counts. */
function fleetOf({
  free = 0,
  reserved = 0,
  matches = [] as number[],
  waiting = 0,
  count = 0,
  capacity = 10,
}): FleetView {
  const [unallocated, allocatedCount] = [free + reserved, matches.reduce((sum, each) => sum + each, 0)];
  const replicas = unallocated + matches.length;
  const allocatedCapacity = matches.length * capacity;
  const sums = {
    count: allocatedCount + unallocated * count,
    capacity: replicas * capacity,
    allocatedCount,
    allocatedCapacity,
  };
  const counts = { replicas, readyReplicas: free, reservedReplicas: reserved, allocatedReplicas: matches.length };
  return {
    fleetUid: "f",
    replicas,
    waiting,
    status: { ...counts, counters: { seats: sums }, lists: { seats: sums } },
    perServer: {
      counters: { seats: { count, capacity } },
      lists: { seats: { capacity, values: Array(count).fill("v") } },
    },
  };
}
const sizeOf = (decision: any) => [decision.replicas, decision.limit].filter((part) => part !== undefined);

describe("Buffer", () => {
  test.each<[string | number, number, number, Parameters<typeof fleetOf>[0], unknown[]]>([
    [2, 0, 9, { matches: [1, 1, 1] }, [5]],
    [2, 3, 9, {}, [3, "minimum"]],
    [2, 0, 4, { matches: [1, 1, 1] }, [4, "maximum"]],
    ["30%", 1, 99, { matches: Array(8).fill(1) }, [12]],
    ["50%", 1, 99, {}, [1, "minimum"]],
    [2, 0, 9, { matches: [1], reserved: 2 }, [3]],
    [0, 0, 9, { free: 4 }, [0]],
    [0, 0, 9, { waiting: 3 }, [3]],
    [0, 0, 9, { waiting: 1, reserved: 2 }, [3]],
  ])("size %j within %i and %i, of %j", (bufferSize, minReplicas, maxReplicas, fleet, expected) => {
    expect(sizeOf(planBuffer({ bufferSize, minReplicas, maxReplicas }, fleetOf(fleet)))).toEqual(expected);
  });

  test("granting a waiting request changes nothing, and every request gets a server unless the maximum forbids", () => {
    const sizes = fc.oneof(
      upTo(5),
      upTo(99, 1).map((percent) => `${percent}%`),
    );
    fc.assert(
      fc.property(
        sizes,
        upTo(60, 5),
        upTo(20),
        upTo(9, 1),
        upTo(9),
        (bufferSize, maxReplicas, held, waiting, reserved) => {
          const plan = (matches: number, waiting: number, reserved: number): any =>
            planBuffer({ bufferSize, maxReplicas }, fleetOf({ matches: Array(matches).fill(1), waiting, reserved }));
          expect(plan(held + 1, waiting - 1, 0).replicas).toBe(plan(held, waiting, 0).replicas);
          const { replicas } = plan(held, waiting, reserved);
          expect(replicas).toBeLessThanOrEqual(maxReplicas);
          expect(replicas).toBeGreaterThanOrEqual(Math.min(maxReplicas, held + reserved + waiting));
        },
      ),
      seeded,
    );
  });
});

describe.each(["counter", "list"] as const)("capacity of a %s", (noun) => {
  const plan = (bufferSize: string | number, minCapacity: number, maxCapacity: number, fleet: FleetView): any =>
    planCapacity(noun, { key: "seats", bufferSize, minCapacity, maxCapacity }, fleet);

  test.each<[string, string | number, number, number, Parameters<typeof fleetOf>[0], unknown[]]>([
    ["grows by what a new server has free", 20, 0, 200, { free: 2, count: 6 }, [5]],
    ["stops growing at the maximum", 40, 0, 65, { free: 1, count: 6 }, [6, "maximum"]],
    ["grows to the minimum", 2, 35, 200, { free: 1 }, [4, "minimum"]],
    ["shrinks while the buffer stays whole", 25, 0, 200, { free: 9 }, [3]],
    ["stops shrinking at the minimum", 5, 45, 200, { free: 9 }, [5, "minimum"]],
    ["shrinks to the maximum", 30, 0, 40, { free: 6, count: 8 }, [4, "maximum"]],
    ["keeps one server that is larger than the maximum", 8, 0, 8, { free: 1, count: 5 }, [1, "maximum"]],
    ["takes a percentage of the count in matches", "50%", 10, 200, { matches: [10, 10, 4] }, [5]],
    ["a percentage of nothing is the minimum", "50%", 10, 200, { free: 4 }, [1, "minimum"]],
    ["does not count on removing matches", 2, 0, 200, { free: 1, matches: [0, 0, 0] }, [3]],
    ["reaches zero", 0, 0, 200, { free: 3 }, [0]],
    ["starts for waiting requests", 0, 0, 200, { waiting: 25 }, [3]],
    ["starts for a request that a match's room does not serve", 0, 0, 200, { waiting: 1, matches: [1] }, [2]],
  ])("%s", (_, bufferSize, min, max, fleet, expected) => {
    expect(sizeOf(plan(bufferSize, min, max, fleetOf(fleet)))).toEqual(expected);
  });

  test("a key that the template lacks, or that is full there, is a failure", () => {
    for (const key of ["other", "constructor", "__proto__"]) {
      expect(planCapacity(noun, { key, bufferSize: 1, maxCapacity: 9 }, fleetOf({})).reason.code).toBe("KeyMissing");
    }
    expect(plan(5, 0, 99, fleetOf({ count: 10 })).reason.code).toBe("NoRoomInTemplate");
  });

  test("from any size it settles in three steps, keeps its matches, and has its buffer or says what stops it", () => {
    const cases = fc.record({
      fleet: fc.record({
        free: upTo(30),
        reserved: upTo(2),
        matches: fc.array(upTo(10)),
        waiting: upTo(3),
        count: upTo(9),
      }),
      bufferSize: fc.oneof(
        upTo(40),
        upTo(90, 1).map((percent) => `${percent}%`),
      ),
      min: upTo(60),
      headroom: upTo(200),
    });
    fc.assert(
      fc.property(cases, ({ fleet, bufferSize, min, headroom }) => {
        const [held, max] = [fleet.matches.length + fleet.reserved, min + headroom];
        let view = fleetOf(fleet);
        for (let step = 0; step < 3; step++) {
          const { replicas } = plan(bufferSize, min, max, view);
          expect(replicas).toBeGreaterThanOrEqual(held);
          if (replicas > view.replicas) expect(replicas * 10).toBeLessThanOrEqual(Math.max(max, min + 9));
          view = fleetOf({ ...fleet, free: replicas - held });
        }
        const { replicas, limit } = plan(bufferSize, min, max, view);
        const { capacity, count } = view.status.counters!.seats!;
        expect(replicas).toBe(view.replicas);
        expect(capacity).toBeGreaterThanOrEqual(min);
        if (limit === "maximum") return;
        if (typeof bufferSize === "number") expect(capacity - count).toBeGreaterThanOrEqual(bufferSize + fleet.waiting);
        if (fleet.waiting > 0) expect(replicas).toBeGreaterThan(held);
      }),
      seeded,
    );
  });
});

describe("Schedule", () => {
  const at = (time: string) => Date.parse(`2030-01-${time}Z`);
  const policy = { type: "Buffer" } as const;
  const evenings = { policy, activePeriod: { startCron: "0 18 * * *", timezone: "Europe/Paris", duration: "2h" } };

  test("a period opens 90 s early and closes on time", () => {
    expect(scheduleWindow(evenings, at("07T16:58:29"))).toEqual({ active: false, until: at("07T16:58:30") });
    expect(scheduleWindow(evenings, at("07T16:58:30"))).toEqual({ active: true, until: at("07T19:00:00") });
    expect(scheduleWindow(evenings, at("07T19:00:00"))).toEqual({ active: false, until: at("08T16:58:30") });
  });

  test("between bounds the periods, and alone is one period", () => {
    const between = { start: "2030-01-07T18:00:00Z", end: "2030-01-07T18:30:00Z" };
    for (const schedule of [
      { ...evenings, between },
      { policy, between, activePeriod: { startCron: "0 0 1 1 *" } },
    ]) {
      expect(scheduleWindow(schedule, at("07T17:30:00"))).toEqual({ active: false, until: at("07T18:00:00") });
      expect(scheduleWindow(schedule, at("07T18:00:00"))).toEqual({ active: true, until: at("07T18:30:00") });
      expect(scheduleWindow(schedule, at("07T18:30:00"))).toEqual({ active: false });
    }
  });

  test("nothing changes before `until`, which is always later, also when the clocks change", () => {
    const periods = fc.record({
      startCron: fc.constantFrom("*/7 * * * *", "30 2 * * *", "0 1-3 * * 0", "@daily"),
      timezone: fc.constantFrom("UTC", "Europe/Paris"),
      duration: fc.constantFrom("1.5s", "10m", "3h", "25h"),
    });
    const nights = fc.constantFrom(Date.parse("2030-03-30T22:00:00Z"), Date.parse("2030-10-26T22:00:00Z"));
    fc.assert(
      fc.property(periods, nights, fc.noBias(upTo(6 * 3_600_000)), (activePeriod, night, offset) => {
        const { active, until } = scheduleWindow({ policy, activePeriod }, night + offset);
        expect(until).toBeGreaterThan(night + offset);
        expect(scheduleWindow({ policy, activePeriod }, until! - 1).active).toBe(active);
      }),
      { ...seeded, numRuns: 150 },
    );
  });
});

describe("Webhook", () => {
  const read = (body: string, status = 200) => readWebhookAnswer({ status, body });

  test("only a whole, possible number changes the size", () => {
    expect(read('{"response":{"scale":true,"replicas":0}}')).toMatchObject({ outcome: "size", replicas: 0 });
    expect(read('{"response":{"scale":false,"replicas":9}}').outcome).toBe("keep");
    const wrongSizes = ["-1", "1.5", '"3"', "1e9"].map((size) => `{"response":{"scale":true,"replicas":${size}}}`);
    for (const body of [
      "",
      "<html>",
      "null",
      "{}",
      '{"response":null}',
      '{"response":{"scale":"yes"}}',
      ...wrongSizes,
    ]) {
      expect(read(body)).toMatchObject({ outcome: "failed", reason: { code: "WebhookWrong" } });
    }
    expect(read('{"response":{"scale":true,"replicas":3}}', 302).reason.message).toContain("status 302");
  });

  test.each([
    ['{"Response":{"UID":"u","Scale":true,"Replicas":4}}', 4],
    ['{"response":{"scale":true}}', 0],
    ['{"response":{"scale":true,"replicas":null}}', 0],
    ['{"response":{"scale":true,"replicas":1,"REPLICAS":2,"Replicas":null}}', 2],
    ['{"response":{"scale":null,"replicas":3}}', "keep"],
    ['{"RESPONSE":{}}', "keep"],
  ])("%s is read as Go reads it", (body, wanted) => {
    expect(read(body)).toMatchObject(wanted === "keep" ? { outcome: wanted } : { outcome: "size", replicas: wanted });
  });

  test("a service is addressed as Agones does", () => {
    const call = (policy: object) => webhookCall(policy, { uid: "u", name: "f", namespace: "games" }, fleetOf({}));
    expect(call({ service: { name: "sizer", path: "scale" } }).url).toBe("http://sizer.default.svc:8000/scale");
    const secured = call({
      service: { name: "sizer", namespace: "ops", port: 443, path: "/s" },
      caBundle: btoa("PEM"),
    });
    expect(secured).toMatchObject({ url: "https://sizer.ops.svc:443/s", ca: "PEM" });
  });
});

test("the scale-down delay holds the largest size wanted within it, in bounded memory", () => {
  const steps = fc.array(fc.tuple(upTo(40), upTo(100)), { maxLength: 30 });
  fc.assert(
    fc.property(steps, (changes) => {
      let [now, recent] = [0, undefined as RecentSizes | undefined];
      const past: { size: number; lastWantedAt: number }[] = [];
      for (const [gap, wanted] of changes) {
        now += gap;
        if (recent) past.push({ size: recent.wanted, lastWantedAt: now });
        recent = rememberSize(recent, wanted, 100, now);
        const counting = past.filter(({ lastWantedAt }) => now < lastWantedAt + 100).map(({ size }) => size);
        expect(recent.peaks[0]?.replicas ?? wanted).toBe(Math.max(wanted, ...counting));
      }
    }),
    { ...seeded, numRuns: 300 },
  );
  let recent: RecentSizes | undefined;
  for (let size = 500; size > 0; size--) recent = rememberSize(recent, size, 1e6, 500 - size);
  expect([recent!.peaks.length, recent!.peaks[0]!.replicas]).toEqual([32, 500]);
});
