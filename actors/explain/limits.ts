import type { Cause } from "../../protocol/explanation.js";
import type { RecordOf } from "../../protocol/records/index.js";
import { counted, CPU_NOT_LIMITED, GIVE_CGROUPS } from "../../protocol/words.js";
import { command } from "./facts.js";
import type { Server } from "./servers.js";

const NAMED_MAX = 3;

export function explainHostLimits({ data: { status } }: RecordOf<"Host">): Cause[] {
  if (status.whyNoCgroups === undefined) return [];
  const effect = "CPU limits and requests are not enforced, so one game can slow the others";
  const message = `Its games have no cgroups: ${status.whyNoCgroups}. ${effect}.`;
  return [{ code: "LimitsNotEnforced", message, nextStep: GIVE_CGROUPS }];
}

/** By each server's own note, since it keeps what it was started with. */
export function explainServerLimits(servers: Server[]): Cause[] {
  const unlimited = servers.filter(({ data }) => !data.ended && data.hostNote?.includes(CPU_NOT_LIMITED));
  const hosts = [...new Set(unlimited.map(({ data }) => data.host))];
  if (hosts.length === 0) return [];
  const where = hosts.slice(0, NAMED_MAX).join(", ") + (hosts.length > NAMED_MAX ? " and others" : "");
  const message = `The CPU limit is not enforced for ${counted(unlimited.length, "server")} that started without cgroups, on ${where}.`;
  const nextStep = `${command(`why host ${hosts[0]}`)} says whether new servers get them there, and why not.`;
  return [{ code: "LimitsNotEnforced", message, nextStep }];
}
