import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect as connectPlain } from "node:net";
import { connect as connectTls } from "node:tls";
import type { ConnectionOptions } from "nats";
import { describeExpiry, type CertificateExpiry } from "../../../protocol/cluster-health.js";
import { errorCode } from "../system/index.js";

const ANSWER_MS = 3000;
const NATS_PORT = 4222;

/** Shakes hands only to see the certificate, so it trusts nothing and sends nothing. */
async function readExpiry(address: string): Promise<CertificateExpiry | undefined> {
  const { hostname, port } = new URL(address.includes("://") ? address : `nats://${address}`);
  const signal = AbortSignal.timeout(ANSWER_MS);
  const socket = connectPlain(Number(port) || NATS_PORT, hostname.replace(/^\[|\]$/g, "")).on("error", () => {});
  try {
    const [greeting] = (await once(socket, "data", { signal })) as [Buffer];
    if (!/"tls_(required|available)":true/.test(greeting.toString())) return undefined;
    const secure = connectTls({ socket, rejectUnauthorized: false }).on("error", () => {});
    await once(secure, "secureConnect", { signal });
    const expiresAt = Date.parse(secure.getPeerCertificate().valid_to);
    await once(secure.end(), "finish", { signal });
    return { certificate: "nats", address, expiresAt };
  } finally {
    socket.destroy();
  }
}

/** The certificates that NATS nodes show to a new connection. Nodes that do not answer, or have none, are left out. */
export async function nodeCertificates(servers: string | string[] = []): Promise<CertificateExpiry[]> {
  const found = await Promise.all([servers].flat().map((address) => readExpiry(address).catch(() => undefined)));
  return found.flatMap((each) => each ?? []);
}

/** Names the certificate of a node, or of their authority, that has expired. The NATS client tells neither. */
export async function findExpired({ servers, tls }: ConnectionOptions): Promise<string | undefined> {
  const authority = tls?.ca && Date.parse(new X509Certificate(tls.ca).validTo);
  const certificates: CertificateExpiry[] = await nodeCertificates(servers);
  if (authority) certificates.unshift({ certificate: "authority", expiresAt: authority });
  const expired = certificates.find(({ expiresAt }) => expiresAt <= Date.now());
  return expired && describeExpiry(expired, Date.now()).join(": ");
}

/** The same, if that is why a connection failed. */
export async function explainExpiry(options: ConnectionOptions, error: unknown): Promise<string | undefined> {
  return errorCode(error) === "CERT_HAS_EXPIRED" ? findExpired(options) : undefined;
}
