import { expect, test } from "vitest";
import { Api } from "../../../services/lib/api-client/api.js";
import { createAuthority, issueCertificate } from "../../../services/lib/pki/index.js";
import { LOOPBACK } from "../../../services/lib/system/index.js";
import { serveWeb } from "../../support/web-server.js";

const authority = await createAuthority();
const certificate = await issueCertificate(authority, "gateway", [LOOPBACK]);
const OFF = 'the credential "ci" is off since the cluster was restored from a backup';

test.each([
  ["the gateway's reason", JSON.stringify({ kind: "Status", message: OFF }), OFF],
  ["the likely reasons, if no gateway answered", "<h1>401</h1>", "it may be revoked, expired or another cluster's"],
])("a refused credential is reported with %s", async (_, body, reason) => {
  const server = new URL(await serveWeb((response) => response.writeHead(401).end(body), certificate));
  const tls = { ca: Buffer.from(authority.cert), rejectUnauthorized: true };
  const api = new Api({ server, tls, file: "ci.kubeconfig", otherGateways: [] }, "default");
  await expect(api.get("/")).rejects.toThrow(`refused the credential in ci.kubeconfig: ${reason}`);
});
