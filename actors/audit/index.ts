/** The audit entry of a write. It is made from the records, in the turn that changes them, so it is true and made once. */
import type { Address } from "../../protocol/addresses.js";
import { SUMMARY_LENGTH_MAX } from "../../protocol/audit.js";
import { matchName } from "../../protocol/match-names.js";
import type { Authored, MatchEndRequest, Message } from "../../protocol/messages/index.js";
import type { StoredRecord } from "../../protocol/records/index.js";
import type { ResourceRecord } from "../../protocol/views/resource.js";
import { cutTo } from "../../protocol/words.js";
import { keep, type Effects } from "../effects.js";
import type { Env } from "../env.js";
import { describeCreate, describeDelete, describeUpdate, describeVerb, type Deed } from "./summary.js";

function* record(by: string | undefined, deed: Deed | undefined, env: Env, about: Address<string> = env.self): Effects {
  if (by === undefined || !deed) return;
  const { kind, namespace, name } = about;
  const summary = cutTo(deed.summary, SUMMARY_LENGTH_MAX);
  const audit = { at: env.now, by, verb: deed.verb, kind, namespace, name, summary };
  yield keep({ type: "audit", id: env.newUid(), audit });
}

/** A second delete of what is going changes nothing, and a Fleet that is deleted only if idle has yet to ask its pool. */
function beganToEnd(before: ResourceRecord, after: ResourceRecord | undefined): boolean {
  return after?.state !== before.state || after.data.meta.deletedAt !== before.data.meta.deletedAt;
}

function deedOf(
  write: Exclude<Extract<Message, Authored>, MatchEndRequest>,
  before: ResourceRecord | undefined,
  after: ResourceRecord | undefined,
  env: Env,
): Deed | undefined {
  if (!before) return after && describeCreate(after);
  const set = before.kind === "GameServer" ? env.inventory.sets.get(before.data.set ?? "")?.record : undefined;
  switch (write.type) {
    case "api.create":
      return undefined;
    case "api.update":
      return describeUpdate(write, before, after, set);
    case "api.delete":
      return beganToEnd(before, after) ? describeDelete(write, before, set) : undefined;
    case "fleet.verb":
      return before.kind === "Fleet" && after?.kind === "Fleet" ? describeVerb(write, before, after) : undefined;
  }
}

/** For a write that was neither refused nor a resend. */
export function auditWrite(
  write: Extract<Message, Authored>,
  before: StoredRecord | undefined,
  after: StoredRecord | undefined,
  env: Env,
): Effects {
  if (write.by === undefined) return [];
  if (write.type === "match.end") {
    const { namespace, name: server } = env.self;
    const match = { kind: "Match", namespace, name: matchName(server, write.matchId) };
    return record(write.by, { verb: "end", summary: `ended it, and its server ${server}` }, env, match);
  }
  return record(write.by, deedOf(write, before as ResourceRecord, after as ResourceRecord, env), env);
}

/** For a Fleet, in the turn in which its pool says that it was idle. */
export function auditIdleDelete(env: Env): Effects {
  const fleet = env.read({ ...env.self, kind: "Fleet" });
  const asked = fleet?.data.deleteAsked;
  return record(asked?.by, fleet && describeDelete({ ...asked, matches: "refuse" }, fleet), env);
}
