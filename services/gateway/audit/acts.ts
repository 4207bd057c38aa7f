/** Audit entries for what no shard writes. A write needs none of this: its shard records it in the same turn. */
import { randomUUID } from "node:crypto";
import { isFailure, StadionError } from "../../../protocol/errors.js";
import type { AuditRecord } from "../../../protocol/records/index.js";
import type { Secret } from "../../../protocol/resources/index.js";
import { commandSummary } from "../../../protocol/secrets/index.js";
import type { Call } from "../api/call.js";
import { logSecretsOf } from "../api/log-filter.js";
import type { GatewayContext } from "../context.js";

/** Await it before the act. It resolves once the entry is in the journal; if it throws, the act must not happen. */
export async function auditAct({ actors }: GatewayContext, act: Omit<AuditRecord, "at">): Promise<void> {
  const entry = { type: "audit", id: randomUUID(), audit: { at: Date.now(), ...act } } as const;
  // Any shard can keep it. One object's entries go to one shard, which keeps their order.
  const to = { kind: "Namespace", namespace: act.namespace, name: act.name } as const;
  const reply = await actors.ask(to, { type: "history.add", entries: [entry] });
  if (!isFailure(reply)) return;
  const { code, message } = reply.error;
  throw new StadionError(code, `${act.verb} is refused, since the audit log could not record it: ${message}`);
}

/** `call` names the server. Its caller may have read any Secret, so the values of all are hidden. */
export function auditExec(call: Call, command: string[]): Promise<void> {
  const { context, identity, namespace, name } = call;
  const secrets = [...context.model.list("Secret")].map(({ data }) => (data.spec as Pick<Secret, "data">).data ?? {});
  const summary = commandSummary(command, secrets, logSecretsOf(call));
  return auditAct(context, { by: identity.name, verb: "exec", kind: "GameServer", namespace, name, summary });
}
