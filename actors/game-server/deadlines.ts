/** A server has two deadlines: the limit on its present state, and that of its host's drain. */
import type { GameServerData } from "../../protocol/records/index.js";
import { send, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { isOver } from "./states.js";

const limitOf = (data: GameServerData): number | undefined => data.reservedUntil ?? data.expiresAt;

export function nextDeadline(data: GameServerData, state: string): number | undefined {
  const limit = limitOf(data);
  if (data.drainDeadline === undefined || isOver(state)) return limit;
  const drainedAt = Date.parse(data.drainDeadline);
  return drainedAt < (limit ?? Infinity) ? drainedAt : limit;
}

export function isPastLimit(data: GameServerData, { now }: Env): boolean {
  return (limitOf(data) ?? Infinity) <= now;
}

/**
 * The deadline came by way of the host's agent, which may not have heard of an `uncordon` since. So the Host has the
 * last word. The shard repeats an overdue deadline, and with it this question.
 */
export function* askIfStillDraining({ host }: GameServerData): Effects {
  if (host !== undefined) yield send({ kind: "Host", namespace: "", name: host }, { type: "record.get" });
}

export function confirmsDrainDeadline(data: GameServerData, { record, env }: Got<"record.found">): boolean {
  if (record?.kind !== "Host" || record.name !== data.host) return false;
  const { drainDeadline = "" } = record.data.spec;
  return drainDeadline === data.drainDeadline && Date.parse(drainDeadline) <= env.now;
}
