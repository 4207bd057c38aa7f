import { expect, test } from "vitest";
import { TimeSlice } from "../../../../services/lib/system/time-slices.js";

test("long jobs take turns with each other, and let other work run between their slices", async () => {
  const order: string[] = [];
  async function job(name: string): Promise<void> {
    const slice = new TimeSlice();
    for (let round = 0; round < 3; round++) {
      while (!slice.isOver());
      order.push(name);
      setImmediate(() => order.push("other"));
      await slice.next();
    }
  }
  await Promise.all([job("a"), job("b")]);
  expect(order.filter((name) => name !== "other").join("")).toBe("ababab");
  expect(order.indexOf("other")).toBeLessThan(order.lastIndexOf("a"));
});
