import { expect, onTestFinished, test } from "vitest";
import { ensureHistory, KEEP_DAYS, type HistorySettings } from "../../../../services/lib/history/index.js";
import { streamsOf } from "../../../../services/lib/journal/index.js";
import { startNats } from "../../../support/nats.js";

test("the history keeps a size that is tolerated, and a missing stream is never made smaller than it was", async () => {
  const server = await startNats();
  onTestFinished(() => server.stop());
  const nats = await server.connect();
  const streams = await streamsOf(nats);
  async function sizeAfter(size: Pick<HistorySettings, "bytes" | "tolerated">): Promise<number> {
    await ensureHistory(nats, { replicas: 1, keepDays: KEEP_DAYS, ...size });
    return (await streams.list().next()).reduce((sum, { config }) => sum + config.max_bytes, 0);
  }
  expect(await sizeAfter({ bytes: 8e6 })).toBe(8e6);
  expect(await sizeAfter({ bytes: 5e6, tolerated: [2e6, 10e6] })).toBe(8e6);
  await streams.delete("STADION_MATCHES");
  expect(await sizeAfter({ bytes: 2e6, tolerated: [1e6, 4e6] })).toBe(8e6);
  expect(await sizeAfter({ bytes: 2e6, tolerated: [1e6, 4e6] })).toBe(2e6);
  expect(await sizeAfter({ bytes: 3e6, tolerated: "none" })).toBe(3e6);
});
