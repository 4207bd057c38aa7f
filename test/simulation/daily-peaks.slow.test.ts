import { expect, test } from "vitest";
import { playDays } from "./daily-peaks.js";

// This computes for a minute, and far longer on a busy machine.
// The whole week takes about an hour: `npm run simulate:week -- --speed 5`.
test("as the morning's players come, a pool serves 99.9% of them on at most 1.25 times the least machine-hours", async () => {
  const { requests, served, machineHours, leastMachineHours } = await playDays({
    seed: 1,
    fromHour: 4,
    hours: 1,
    speed: 10,
  });
  expect(requests).toBeGreaterThan(400);
  expect(served / requests).toBeGreaterThanOrEqual(0.999);
  expect(machineHours / leastMachineHours).toBeLessThanOrEqual(1.25);
}, 600_000);
