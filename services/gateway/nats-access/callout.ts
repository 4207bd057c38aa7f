import type { GatewayContext } from "../context.js";
import { grantOf, identityOf, natsUserOf } from "./admission.js";
import { ANSWER_SECONDS_MAX, type AccountOf } from "../../lib/pki/nats-accounts.js";
import { claimsOf, jwtSigner } from "../../lib/pki/nats-jwt.js";

export const CALLOUT_SUBJECT = "$SYS.REQ.USER.AUTH";

interface CalloutRequest {
  nats: { server_id: { id: string }; user_nkey: string; connect_opts: { auth_token?: string; pass?: string } };
}

const UNLIMITED = { subs: -1, data: -1, payload: -1 };

/** Answers NATS' question whether a client may connect, and as what. The token may also come as a password. */
export function calloutAnswerer(
  context: GatewayContext,
  issuerSeed: string,
  accountOf: AccountOf,
): (request: string) => Promise<string> {
  const sign = jwtSigner(issuerSeed);
  return async (request) => {
    const { server_id: server, user_nkey: sub, connect_opts: client } = claimsOf<CalloutRequest>(request).nats;
    const answer = (verdict: object): string =>
      sign({ sub, aud: server.id, nats: { type: "authorization_response", version: 2, ...verdict } });

    const token = client.auth_token || client.pass || "";
    const identity = await identityOf(context, token);
    if (!identity) return answer({ error: "the token is missing, unknown, revoked or expired" });
    const grant = grantOf(identity, token);
    if (!grant) return answer({ error: `the credential "${identity.name}" has no use for NATS` });
    const permissions = {
      pub: { allow: grant.publish },
      sub: { allow: grant.subscribe },
      resp: grant.answers ? { max: -1, ttl: ANSWER_SECONDS_MAX * 1e9 } : undefined,
    };
    const nats = { type: "user", version: 2, ...UNLIMITED, ...permissions };
    return answer({ jwt: sign({ sub, aud: await accountOf(grant), name: natsUserOf(identity), nats }) });
  };
}
