import type { NatsConnection } from "nats";
import { hasExpired, specOfCredential } from "../../../protocol/records/index.js";
import type { GatewayContext } from "../context.js";
import { credentialNameOf, natsUserOf } from "./admission.js";
import { CLIENT_ACCOUNTS } from "../../lib/pki/nats-accounts.js";
import { askEveryNode } from "../../lib/pki/system-requests.js";

interface Connections {
  connections?: { cid: number; authorized_user?: string }[];
}

/** Keeps a node's answer well under NATS' largest message. */
const PAGE_SIZE = 1000;

function isStillAdmitted({ model, options }: GatewayContext, natsUser: string): boolean {
  const name = credentialNameOf(natsUser);
  if (name === undefined) return true;
  if (options.adminTokenSha256 && natsUser === natsUserOf({ name: "admin", role: "admin" })) return true;
  const credential = model.get("Credential", "", name);
  if (!credential) return false;
  const spec = specOfCredential(credential);
  return !spec.unconfirmed && !hasExpired(spec, Date.now()) && natsUser === natsUserOf({ name, ...spec });
}

async function sweepAccount(context: GatewayContext, system: NatsConnection, account: string): Promise<void> {
  for (let offset = 0, hasMore = true; hasMore; offset += PAGE_SIZE) {
    const query = { acc: account, auth: true, offset, limit: PAGE_SIZE };
    const pages = await askEveryNode<Connections>(system, "CONNZ", query);
    hasMore = pages.some(({ data }) => data.connections?.length === PAGE_SIZE);
    const candidates = pages
      .flatMap(({ server, data }) => (data.connections ?? []).map((each) => ({ ...each, node: server.id })))
      .filter(({ authorized_user: user = "" }) => !isStillAdmitted(context, user));
    // Another gateway may have admitted it on a credential that this one has not read yet.
    if (candidates.length > 0) await context.model.sync();
    for (const { node, cid, authorized_user: user = "" } of candidates) {
      if (isStillAdmitted(context, user)) continue;
      system.publish(`$SYS.REQ.SERVER.${node}.KICK`, JSON.stringify({ cid }), { reply: "_INBOX.unheard" });
      context.log.info({ credential: credentialNameOf(user) }, "closed a NATS connection whose credential has ended");
    }
  }
}

/** NATS checks a credential only when a client connects, so this closes the connections of those that have ended. */
export async function closeRevokedConnections(context: GatewayContext, system: NatsConnection): Promise<void> {
  await Promise.all(Object.values(CLIENT_ACCOUNTS).map((account) => sweepAccount(context, system, account)));
}
