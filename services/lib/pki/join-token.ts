import { deflateRawSync, inflateRawSync } from "node:zlib";
import { StadionError } from "../../../protocol/errors.js";

/** How a client finds and trusts a cluster's NATS. */
export interface ClusterAccess {
  servers: string[];
  /** PEM. Absent if NATS has no TLS, or a certificate that the system's authorities vouch for. */
  ca?: string;
  /** The nodes' host names, where `servers` are other addresses for them, such as a load balancer's. */
  nodeNames?: string[];
}

/** On the API: a `ClusterAccess`, for the holder of any credential. */
export const CLUSTER_ACCESS_PATH = "/stadion/v1/nats";

/** The agent makes its own token and keeps it before it asks, so no secret travels back and asking twice is safe. */
export interface JoinRequest {
  secret: string;
  host: string;
  tokenSha256: string;
  /** The token that the host has had until now. It shows that the name is this host's to give a new one. */
  previousToken?: string;
}

export interface JoinToken extends ClusterAccess {
  secret: string;
}

const PREFIX = "stadion-join-";
const TOKEN_BYTES_MAX = 64 * 1024;

export function formatJoinToken(token: JoinToken): string {
  return PREFIX + deflateRawSync(JSON.stringify(token)).toString("base64url");
}

export function parseJoinToken(text: string): JoinToken {
  // A long token is often wrapped on its way through a terminal or a mail.
  const whole = text.replace(/\s/g, "");
  try {
    const packed = Buffer.from(whole.slice(PREFIX.length), "base64url");
    const token = JSON.parse(inflateRawSync(packed, { maxOutputLength: TOKEN_BYTES_MAX }).toString()) as JoinToken;
    if (whole.startsWith(PREFIX) && typeof token.secret === "string" && token.servers.length > 0) return token;
  } catch {
    // Refused below, without echoing what may be a secret.
  }
  throw new StadionError(
    "Invalid",
    `--join is not a whole join token, which starts with "${PREFIX}": ` +
      "make one with `stadion credential create NAME --role join`",
  );
}
