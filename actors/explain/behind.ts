/** An object that is not as it should be, where no cause is known: what it waits for, and since when. */
import type { Address } from "../../protocol/addresses.js";
import type { Cause } from "../../protocol/explanation.js";
import { counted } from "../../protocol/words.js";
import { isOver } from "../game-server/states.js";
import { ageOf, command, type Facts } from "./facts.js";
import { isInMatch, type Server } from "./servers.js";

/** Longer than a game's usual grace period. */
const ENDING_MS = 60_000;

export function behind({ kind, namespace, name }: Address, waitsFor: string, since: number, facts: Facts): Cause {
  return {
    code: "Behind",
    message: `It waits for ${waitsFor}, and has done since ${new Date(since).toISOString()} (${ageOf(since, facts)}).`,
    nextStep: `This usually passes within seconds. If it does not, ${command(`inspect ${kind.toLowerCase()} ${name}`, namespace)} shows its last steps.`,
  };
}

/** The last time that anything is known to have happened to the object or its servers. */
export function lastChangeOf(
  owner: Address & { data: { meta: { createdAt: number } } },
  servers: Server[],
  facts: Facts,
): number {
  const known = Math.max(owner.data.meta.createdAt, facts.eventsAbout(owner).at(-1)?.at ?? 0);
  return servers.reduce((last, { data }) => Math.max(last, data.since), known);
}

/** What the servers lack to be `replicas` in all, with every one that is not in a match Ready. */
export function shortfallOf(servers: Server[], replicas: number, { now }: Facts): string | undefined {
  const wanted = Math.max(0, replicas - servers.filter((server) => isInMatch(server) && !server.data.lost).length);
  const ready = servers.filter(({ state }) => state === "Ready").length;
  if (ready < wanted) return `${counted(wanted - ready, "more server")} to be Ready`;
  if (ready > wanted) return `${counted(ready - wanted, "Ready server")} too many to be ended`;
  const ending = servers.filter(({ state, data }) => isOver(state) && now - data.since > ENDING_MS).length;
  return ending > 0 ? `${counted(ending, "ended server")} to be cleared away` : undefined;
}
