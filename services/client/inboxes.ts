import type { ConnectionOptions, NatsConnection } from "nats";
import { tokenInbox } from "../../protocol/subjects.js";
import { hashToken, isStadionSecret } from "../lib/pki/tokens.js";

const DEFAULT_INBOX = "_INBOX";

/** Where to listen for answers: the first of these prefixes that NATS allows. A limited credential has only its own. */
export function inboxPrefixesOf(nats: NatsConnection): string[] {
  // `options` is not in the package's types. It has turned every way of signing in into one authenticator.
  const { inboxPrefix, authenticator } = (nats as { options?: ConnectionOptions }).options ?? {};
  const signIn = (authenticator as (() => { auth_token?: string; pass?: string } | undefined) | undefined)?.();
  const token = signIn?.auth_token || signIn?.pass;
  if (!token) return [inboxPrefix ?? DEFAULT_INBOX];
  const own = tokenInbox(hashToken(token));
  if (inboxPrefix) return [inboxPrefix, own];
  // On a NATS with its own accounts, the servers may be allowed to answer only to the default inbox.
  return isStadionSecret(token) ? [own, DEFAULT_INBOX] : [DEFAULT_INBOX, own];
}
