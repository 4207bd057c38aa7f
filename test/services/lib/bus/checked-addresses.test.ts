import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import type { ConnectionOptions } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../../../services/client/index.js";
import { connectionOptions, natsAccess } from "../../../../services/lib/bus/connection.js";
import { findNatsServer } from "../../../../services/lib/nats-server/index.js";
import { createAuthority, issueCertificate } from "../../../../services/lib/pki/index.js";
import { freePort } from "../../../../services/lib/system/index.js";
import { spawnCommand } from "../../../support/command.js";
import { until } from "../../../support/wait.js";

const authority = await createAuthority();
const ca = authority.cert;

/** A NATS node on 127.0.0.1 whose certificate has these names. */
async function startNode(names: string[]): Promise<string> {
  const cwd = mkdtempSync(path.join(tmpdir(), "stadion-tls-"));
  const { cert, key } = await issueCertificate(authority, "node", names);
  writeFileSync(path.join(cwd, "cert"), cert);
  writeFileSync(path.join(cwd, "key"), key);
  const port = await freePort();
  const flags = ["-a", "127.0.0.1", "-p", `${port}`, "--tls", "--tlscert", "cert", "--tlskey", "key"];
  const node = spawnCommand((await findNatsServer(console.error)).file, flags, { cwd });
  onTestFinished(() => node.stop("SIGKILL").then(() => rmSync(cwd, { recursive: true })));
  await until(() => node.output().includes("Server is ready"), "NATS is ready");
  return `127.0.0.1:${port}`;
}

const outcome = (options: ConnectionOptions): Promise<string> =>
  connect({ ...options, timeout: 30_000 }).then(
    (client) => client.close().then(() => "accepted"),
    (error) => error.code,
  );

test.each([
  ["127.0.0.1", "accepted"],
  ["localhost", "ERR_TLS_CERT_ALTNAME_INVALID"],
])("at 127.0.0.1, a certificate for %s gives %s", async (name, expected) => {
  const servers = await startNode([name]);
  expect(await outcome({ servers, tls: { ca } })).toBe(expected);
  expect(await outcome(connectionOptions({ servers: [servers], ca }))).toBe(expected);
});

test.each([
  ["nats-0.test", "accepted"],
  ["gateway.test", "ERR_TLS_CERT_ALTNAME_INVALID"],
])("behind the load balancer that --nats names, a certificate for %s gives %s", async (name, expected) => {
  const access = natsAccess({ nats: [await startNode([name, "localhost"])] }, { servers: ["nats-0.test:4222"], ca });
  expect(await outcome(connectionOptions(access))).toBe(expected);
});
