import { once } from "node:events";
import { connect, createServer, type AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { shardAddress } from "../../../../protocol/addresses.js";
import { createActorClient } from "../../../../services/lib/bus/index.js";
import { ensureJournal } from "../../../../services/lib/journal/index.js";
import { LOOPBACK } from "../../../../services/lib/system/index.js";
import { startNats } from "../../../support/nats.js";
import { runSupervisor } from "../../../support/supervisor.js";

test("a supervisor that hears every answer after it has sent again still commits", async () => {
  const server = await startNats();
  onTestFinished(() => server.stop());
  let delayMs = 0;
  const slowLink = createServer((client) => {
    const upstream = connect(Number(server.address.split(":").at(-1)), LOOPBACK);
    client.on("error", () => {}).pipe(upstream);
    upstream.on("error", () => {}).on("data", (bytes) => setTimeout(() => client.write(bytes), delayMs));
  }).unref();
  await once(slowLink.listen(0, LOOPBACK), "listening");
  const direct = await server.connect();
  const slow = await server.connect({
    servers: `${LOOPBACK}:${(slowLink.address() as AddressInfo).port}`,
    maxPingOut: 99,
  });
  await runSupervisor(slow, await ensureJournal(direct, { shardCount: 1, replicas: 1 })).supervisor.ready;

  delayMs = 1300;
  const ask = createActorClient(direct, 1).ask;
  const answer = await ask(shardAddress(0), { type: "actor.inspect" }, { attemptMs: 60_000, timeoutMs: 60_000 });
  expect(answer).toMatchObject({ state: "Serving" });
});
