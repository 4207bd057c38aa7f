import { ALLOCATING_ROLES, hostCredentialName } from "../../../protocol/resources/index.js";
import type { Identity } from "../access.js";
import {
  allocatorGrant,
  CLIENT_ACCOUNTS,
  hostGrant,
  joinGrant,
  matchmakerGrant,
  type NatsGrant,
} from "../../lib/pki/nats-accounts.js";
import { hashToken } from "../../lib/pki/tokens.js";
import type { GatewayContext } from "../context.js";

/** Undefined for a token that is unknown, revoked or expired. Throws if this gateway cannot tell. */
export async function identityOf(context: GatewayContext, token: string | undefined): Promise<Identity | undefined> {
  try {
    return await context.authenticateToken(token);
  } catch (error) {
    if (error instanceof Error && "reason" in error && error.reason === "Unauthorized") return undefined;
    throw error;
  }
}

/** What the holder may do on NATS, if anything. */
export function grantOf({ name, role, namespaces }: Identity, token: string): NatsGrant | undefined {
  // To NATS an empty list of subjects means all of them.
  if (namespaces?.length === 0) return undefined;
  if (role === "matchmaker" || role === "admin") return matchmakerGrant(name, hashToken(token), namespaces);
  if (ALLOCATING_ROLES.includes(role)) return allocatorGrant(name, hashToken(token), namespaces);
  if (role === "join") return joinGrant;
  const prefix = hostCredentialName("");
  return role === "host" && name.startsWith(prefix) ? hostGrant(name.slice(prefix.length)) : undefined;
}

const USER_PREFIX = "credential:";

/** The name that NATS lists a connection under. It changes with the token and with what the holder may do. */
export function natsUserOf({ name, role, namespaces, tokenSha256 }: Identity): string {
  const limit = namespaces && [CLIENT_ACCOUNTS.limited, namespaces];
  const fingerprint = hashToken(JSON.stringify([role, limit, tokenSha256?.toLowerCase()])).slice(0, 16);
  return `${USER_PREFIX}${name}:${fingerprint}`;
}

/** Undefined for a user that NATS' own configuration admits. */
export function credentialNameOf(natsUser: string): string | undefined {
  return natsUser.startsWith(USER_PREFIX) ? natsUser.split(":")[1] : undefined;
}
