/** Audit entries for what no shard writes. A write needs none of this: its shard records it in the same turn. */
import { randomUUID } from "node:crypto";
import { SUMMARY_LENGTH_MAX } from "../../../protocol/audit.js";
import { isFailure, StadionError } from "../../../protocol/errors.js";
import type { AuditRecord } from "../../../protocol/records/index.js";
import type { Secret } from "../../../protocol/resources/index.js";
import { commandSummary } from "../../../protocol/secrets/index.js";
import { cutTo } from "../../../protocol/words.js";
import type { Call } from "../api/call.js";
import { logSecretsOf } from "../api/log-filter.js";
import type { GatewayContext } from "../context.js";

/** Resolves once the entry is in the journal or, if it is not required, has been counted as dropped. */
export async function addAuditEntry(
  { actors }: GatewayContext,
  audit: AuditRecord,
  { id = randomUUID(), isRequired }: { id?: string; isRequired?: boolean } = {},
): Promise<void> {
  // Any shard can keep it. One object's entries go to one shard, which keeps their order.
  const to = { kind: "Namespace", namespace: audit.namespace, name: audit.name } as const;
  const reply = await actors.ask(to, { type: "history.add", entries: [{ type: "audit", id, audit }], isRequired });
  if (!isFailure(reply)) return;
  throw new StadionError(reply.error.code, `the audit log could not record the ${audit.verb}: ${reply.error.message}`);
}

/** Await it before the act: if it throws, the act must not happen. */
export function auditAct(
  { context, identity, kind, namespace, name }: Call,
  verb: string,
  summary: string,
): Promise<void> {
  const audit = { at: Date.now(), by: identity.name, verb, kind: kind.kind, namespace, name };
  return addAuditEntry(context, { ...audit, summary: cutTo(summary, SUMMARY_LENGTH_MAX) }, { isRequired: true });
}

/** `call` names the server. Its caller may have read any Secret, so the values of all are hidden. */
export function auditExec(call: Call, command: string[]): Promise<void> {
  const secrets = [...call.context.model.list("Secret")].map(
    ({ data }) => (data.spec as Pick<Secret, "data">).data ?? {},
  );
  return auditAct(call, "exec", commandSummary(command, secrets, logSecretsOf(call)));
}
