import { expect, test } from "vitest";
import { Admission } from "../../../../services/lib/bus/index.js";

test("a burst may fill a queue; an overflow keeps it short until a second has passed without a refusal", () => {
  const admission = new Admission(8192);
  const asked: [length: number, now: number][] = [
    [8191, 0],
    [8192, 0],
    [511, 500],
    [512, 900],
    [512, 1800],
    [8191, 2800],
  ];
  expect(asked.map(([length, now]) => admission.refuses(length, now))).toEqual([false, true, false, true, true, false]);
});
