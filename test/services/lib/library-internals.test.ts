// Each use of what a library does not document has a test here, which fails when the library changes.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { fromPublic } from "nkeys.js";
import { expect, onTestFinished, test } from "vitest";
import { Inbox } from "../../../services/lib/bus/index.js";
import { socketOf } from "../../../services/lib/bus/stall-watch.js";
import { issuerPublicKey, jwtSigner, newIssuerSeed } from "../../../services/lib/pki/nats-jwt.js";
import { LOOPBACK } from "../../../services/lib/system/index.js";
import { startNats } from "../../support/nats.js";
import { startOcean } from "../../support/ocean.js";
import { until } from "../../support/wait.js";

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

test("a stalled connection is replaced even though its socket has no room for another byte", async () => {
  const server = await startNats();
  onTestFinished(() => server.stop());
  const ocean = await startOcean(server.address, 0);
  onTestFinished(() => ocean.close());
  const nats = await server.connect({ servers: ocean.address, pingInterval: 100, reconnectTimeWait: 10 });
  const { client_id: id } = nats.info!;
  expect(socketOf(nats)?.bytesRead).toBeGreaterThan(0);
  ocean.stall();
  for (let count = 0; count < 32; count++) nats.publish("nobody", new Uint8Array(512 * 1024));
  await until(() => (nats.info?.client_id ?? id) !== id, "it has another connection", { timeoutMs: 20_000 });
});

test("the nats package still does nothing to discard a transport, so that abandoned-dials.ts is needed", () => {
  // Another process, since this one has patched it.
  const file = createRequire(import.meta.url).resolve("nats/lib/src/node_transport.js");
  const script = "String(require(process.argv[1]).NodeTransport.prototype.discard)";
  const source = execFileSync(process.execPath, ["-p", script, file], { encoding: "utf8" });
  expect(source.replace(/\/\/.*|\s/g, "")).toBe("discard(){}");
});

test("an inbox finds its connection's inboxPrefix", async () => {
  const server = await startNats();
  onTestFinished(() => server.stop());
  const inbox = new Inbox(await server.connect({ inboxPrefix: "_MINE" }));
  expect(inbox.replySubject(1, 1)).toMatch(/^_MINE\./);
});

test("nkeys verifies what Node signs with the raw seed that nkeys gives", () => {
  const seed = newIssuerSeed();
  const [header, claims, signature = ""] = jwtSigner(seed)({ sub: "anyone" }).split(".");
  const issuer = fromPublic(issuerPublicKey(seed));
  expect(issuer.verify(Buffer.from(`${header}.${claims}`), Buffer.from(signature, "base64url"))).toBe(true);
});

test.each(["--heap-growing-percent", "--allocation-site-pretenuring"])("V8 has %s, which heap.ts sets", (flag) => {
  expect(execFileSync(process.execPath, ["--v8-options"], { encoding: "utf8" })).toContain(`  ${flag} (`);
});
