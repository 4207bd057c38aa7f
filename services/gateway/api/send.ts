import type { Address } from "../../../protocol/addresses.js";
import { isFailure, type Failure } from "../../../protocol/errors.js";
import type { Authored, Message, RecordReply } from "../../../protocol/messages/index.js";
import type { Resource } from "../../../protocol/resources/index.js";
import { resourceOf, type ResourceRecord } from "../../../protocol/views/resource.js";
import type { SetRecord } from "../read-model/table.js";
import { addressOf, type Call } from "./call.js";

/** Every write and verb goes through here, so each says who asked for it. */
export async function sendWrite(
  { context, kind, identity, verb }: Call,
  to: Address,
  message: Extract<Message, Authored>,
): Promise<RecordReply | Failure> {
  const reply = await context.actors.ask<RecordReply>(addressOf(to), { via: verb, ...message, by: identity.name });
  // Allocations check credentials without waiting for a marker, so the model must know of a revocation by now.
  if (kind.kind === "Credential" && !isFailure(reply)) await context.model.reach(reply.sequence).catch(() => {});
  return reply;
}

export function setOf({ context }: Call, record: ResourceRecord | undefined): SetRecord | undefined {
  return record?.kind === "GameServer" ? context.model.setOf(record) : undefined;
}

export function resourceIn({ record }: RecordReply, set?: SetRecord): Resource {
  return resourceOf(record as ResourceRecord, set);
}
