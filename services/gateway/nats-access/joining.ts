import { randomUUID } from "node:crypto";
import { failure, isFailure, type Failure } from "../../../protocol/errors.js";
import type { RecordReply } from "../../../protocol/messages/index.js";
import { specOfCredential } from "../../../protocol/records/index.js";
import { LABEL_LENGTH_MAX, nameError } from "../../../protocol/resources/labels.js";
import { hostCredentialName, type CredentialSpec } from "../../../protocol/resources/index.js";
import { hashToken, type JoinRequest } from "../../lib/pki/index.js";
import type { GatewayContext } from "../context.js";
import { identityOf } from "./admission.js";

function isJoinRequest(body: unknown): body is JoinRequest {
  const { secret, host, tokenSha256, previousToken = "" } = (body ?? {}) as Record<string, unknown>;
  return [secret, host, tokenSha256, previousToken].every((field) => typeof field === "string");
}

/** Gives a host a credential of its own. The first to ask for a name keeps it until that credential is revoked. */
export async function enrolHost(context: GatewayContext, request: unknown): Promise<Failure | { joined: true }> {
  if (!isJoinRequest(request) || !/^[0-9a-f]{64}$/.test(request.tokenSha256)) {
    return failure("Invalid", "the request to join is malformed");
  }
  const { secret, host, tokenSha256, previousToken } = request;
  const joinCredential = await identityOf(context, secret);
  if (joinCredential?.role !== "join")
    return failure("Forbidden", "the join token has expired or was revoked: make a new one");
  const problem = nameError(host, LABEL_LENGTH_MAX);
  if (problem) return failure("Invalid", `the host's name ${problem}: choose another with --name`);
  const invitation = context.model.get("Credential", "", joinCredential.name);
  const { host: invited = host } = invitation ? specOfCredential(invitation) : {};
  if (invited !== host)
    return failure("Forbidden", `this join token is for the host "${invited}" alone: give that as --name`);

  const name = hostCredentialName(host);
  await context.model.sync();
  const holder = [...context.model.list("Credential")].find(
    (each) => specOfCredential(each).tokenSha256 === tokenSha256,
  );
  if (holder?.name === name) return { joined: true };
  // Tokens are looked up by their hash, so a copy of one would shadow the credential that has it.
  if (holder || tokenSha256 === context.options.adminTokenSha256) return failure("Invalid", "that token is in use");

  const spec: CredentialSpec = { role: "host", tokenSha256 };
  const meta = { annotations: { "stadion.dev/joined-with": joinCredential.name } };
  const write = { writeId: `join-${tokenSha256}`, by: joinCredential.name, meta, spec: { spec } };
  const present = context.model.get("Credential", "", name);
  const isOwn = present && previousToken && specOfCredential(present).tokenSha256 === hashToken(previousToken);
  const reply = await context.actors.ask<RecordReply>(
    { kind: "Credential", namespace: "", name },
    isOwn
      ? { type: "api.update", uid: present.data.meta.uid, version: present.version, ...write }
      : { type: "api.create", uid: randomUUID(), ...write },
  );
  if (!isFailure(reply)) {
    context.log.info({ host, joinedWith: joinCredential.name }, "a host joined");
    return { joined: true };
  }
  if (reply.error.code !== "AlreadyExists") return reply;
  return failure(
    "AlreadyExists",
    `another machine has joined as "${host}": choose another --name, or if this one replaces it, ` +
      `run \`stadion credential revoke ${name}\``,
  );
}
