import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { LOOPBACK } from "../../../services/lib/system/index.js";
import { startNats } from "../../support/nats.js";

test("a dial that timed out, and gets through later, does not disturb the connection in use", async () => {
  const server = await startNats();
  onTestFinished(() => server.stop());
  const stalling = createServer().unref();
  await once(stalling.listen(0, LOOPBACK), "listening");
  const dialled = once(stalling, "connection") as Promise<[Socket]>;
  const servers = [`${LOOPBACK}:${(stalling.address() as AddressInfo).port}`, server.address];
  const nats = await server.connect({ servers, noRandomize: true, timeout: 2000 });
  const { client_id: id } = nats.info!;

  const [late] = await dialled;
  late.on("error", () => {}).resume();
  late.end('INFO {"max_payload":1024}\r\n');
  if (!late.closed) await new Promise((resolve) => late.once("close", resolve));
  for (let trips = 0; trips < 5; trips++) await nats.flush();
  expect(nats.info?.client_id).toBe(id);
});
