import { expect, test } from "vitest";
import { canListen, claimPort, freePort } from "../../../../services/lib/system/index.js";

test.skipIf(process.platform !== "linux")("a free port is given once, before anything listens on it", async () => {
  let anothers: number | undefined;
  const port = await freePort((candidate) => {
    if (anothers === undefined) void claimPort((anothers = candidate));
    return false;
  });
  expect(port).not.toBe(anothers);
  expect([await claimPort(port), await canListen(port)]).toEqual([false, true]);
});
