/** A machine gets a join token that is good for its own name alone, and only while the pool waits for it. */
import { createHmac } from "node:crypto";
import { isComing } from "../../../actors/host-pool/machines.js";
import type { Records } from "../../../actors/owners.js";
import { isFailure, StadionError } from "../../../protocol/errors.js";
import type { ApiCreate, ApiDelete } from "../../../protocol/messages/index.js";
import { specOfCredential, type RecordOf } from "../../../protocol/records/index.js";
import { hostCredentialName, STADION_API_VERSION, type CredentialSpec } from "../../../protocol/resources/index.js";
import type { ActorClient } from "../../lib/bus/index.js";
import { formatJoinToken, hashToken, type ClusterAccess } from "../../lib/pki/index.js";

type Pool = RecordOf<"HostPool">;

export interface CredentialParts {
  model: Records;
  actors: ActorClient;
  newUid(): string;
  /** Absent if NATS has accounts of its own, where no join token works. */
  joining?: { seed: string; access: ClusterAccess };
}

async function write(
  pool: Pool,
  name: string,
  message: ApiCreate | ApiDelete,
  { actors }: CredentialParts,
): Promise<void> {
  const reply = await actors.ask(
    { kind: "Credential", namespace: "", name },
    { ...message, by: `hostpool:${pool.name}` },
  );
  // Another gateway may have done the same.
  if (isFailure(reply) && !["AlreadyExists", "NotFound"].includes(reply.error.code))
    throw new StadionError(reply.error.code, `the credential ${name} cannot be written: ${reply.error.message}`);
}

/** The same for every request of one machine, on any gateway, so that whichever of them took effect has a good one. */
export async function joinTokenFor(pool: Pool, host: string, parts: CredentialParts): Promise<string | undefined> {
  if (!parts.joining) return undefined;
  const { uid } = pool.data.meta;
  const secret = `s${createHmac("sha256", parts.joining.seed).update(`join/${uid}/${host}`).digest("hex").slice(0, 48)}`;
  const spec: CredentialSpec = { role: "join", host, tokenSha256: hashToken(secret) };
  const meta = { ownerReferences: [{ apiVersion: STADION_API_VERSION, kind: "HostPool", name: pool.name, uid }] };
  const message = { type: "api.create", writeId: parts.newUid(), uid: parts.newUid(), meta, spec: { spec } } as const;
  await write(pool, `join.${host}`, message, parts);
  return formatJoinToken({ ...parts.joining.access, secret });
}

/** Of machines that have joined, and of those that are given back. */
export async function revokeSpent(pool: Pool, parts: CredentialParts): Promise<void> {
  const { model } = parts;
  const { machines, meta } = pool.data;
  const awaited = new Set(machines.filter(isComing).map(({ name }) => name));
  const joins = [...model.list("Credential")].filter(
    (each) =>
      each.data.meta.ownerReferences?.some(({ uid }) => uid === meta.uid) &&
      !awaited.has(specOfCredential(each).host ?? ""),
  );
  const returning = machines.filter(({ name, stage }) => stage === "Returning" && !model.get("Host", "", name));
  const owned = returning.flatMap(({ name }) => model.get("Credential", "", hostCredentialName(name)) ?? []);
  await Promise.all(
    [...joins, ...owned].map(({ name, data }) =>
      write(pool, name, { type: "api.delete", writeId: parts.newUid(), uid: data.meta.uid }, parts),
    ),
  );
}
