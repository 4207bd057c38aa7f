/** match-is-recorded, judged by what the story did to each server, the grants, and what the history has stored. */
import { isDeepStrictEqual } from "node:util";
import { matchName } from "../../../protocol/match-names.js";
import { DRAIN_DEADLINE_ANNOTATION, type Match, type MatchOutcome } from "../../../protocol/resources/index.js";
import type { World } from "../../support/world.js";
import { ensure } from "../promises.js";
import type { Drains } from "./drains.js";
import { watch } from "./watch.js";

const recorded = (condition: unknown, seen: string): void => ensure(condition, "match-is-recorded", seen);

export class MatchChecks {
  /** Every match that a grant or a watch has shown, with the request ids that were granted it. */
  private readonly known = new Map<string, { server: string; requestIds: Set<string> }>();
  private readonly records = new Map<string, Match>();
  /** What has happened to a server, a match, a fleet or a host, by its name. Each allows one outcome. */
  private readonly causes = new Map<string, Set<MatchOutcome>>();
  /** A backup may hold an entry that waits to be stored. A restore stores it once more, and readers keep the first. */
  private repeatable = new Set<string>();
  private dropped = 0;

  constructor(
    world: World,
    private readonly drains: Drains,
  ) {
    watch(world, "GameServer", (is) => {
      if (!is) return;
      const { name, state, data } = is;
      recorded((state === "Allocated") === (data.match !== undefined), `${name} is ${state}, and its match is amiss`);
      if (data.match) this.see(matchName(name, data.match.id), name);
    });
    world.history.listeners.push((entry, log) => {
      if (entry.type === "match") this.onRecord(entry.match, entry.corrects === true);
      if (entry.type === "gap" && log === "matches") this.dropped += entry.gap.dropped;
    });
  }

  allow(name: string, outcome: MatchOutcome): void {
    this.causes.set(name, (this.causes.get(name) ?? new Set()).add(outcome));
  }

  onGrant(requestId: string | undefined, grant: { matchName?: string; gameServerName: string }): void {
    recorded(grant.matchName, `a grant of ${grant.gameServerName} names no match`);
    const { requestIds } = this.see(grant.matchName!, grant.gameServerName);
    if (requestId !== undefined) requestIds.add(requestId);
  }

  /** As `MemoryJournal.backUp`. No host knows the ids of requests, so a restore loses the later ones. */
  backUp(): () => void {
    const before = new Map([...this.known].map(([name, { requestIds }]) => [name, new Set(requestIds)]));
    return () => {
      this.known.forEach((match, name) => (match.requestIds = before.get(name) ?? new Set()));
      this.repeatable = new Set(before.keys());
    };
  }

  /** Once every match has ended: what keeps the history from being whole. */
  missing(): string | undefined {
    const without = [...this.known.keys()].filter((name) => !this.records.has(name));
    return without.length > this.dropped
      ? `the history lacks ${without.join(", ")}, and its gaps count ${this.dropped}`
      : undefined;
  }

  checkRequestIds(): void {
    for (const [name, { requestIds }] of this.known) {
      const shown = this.records.get(name)?.status;
      // A correction may have been dropped.
      if (!shown || (shown.outcome === "HostLost" && this.dropped > 0)) continue;
      const absent = [...requestIds].find((id) => !shown.requestIds.includes(id));
      recorded(!absent, `${absent} was granted ${name}, whose record has [${shown.requestIds.join()}]`);
    }
  }

  outcomeOf(name: string): MatchOutcome | undefined {
    return this.records.get(name)?.status.outcome;
  }

  get hasGap(): boolean {
    return this.dropped > 0;
  }

  private see(name: string, server: string): { requestIds: Set<string> } {
    const match = this.known.get(name) ?? { server, requestIds: new Set() };
    recorded(match.server === server, `${name} is a match of both ${match.server} and ${server}`);
    this.known.set(name, match);
    return match;
  }

  private onRecord(match: Match, corrects: boolean): void {
    const { name = "", annotations } = match.metadata;
    const { outcome, message = "", exitCode, gameServerName, fleet = "", nodeName } = match.status;
    if (isDeepStrictEqual(this.records.get(name), match) && this.repeatable.delete(name)) return;
    const earlier = this.outcomeOf(name);
    recorded(!earlier || (earlier === "HostLost" && corrects), `${name} has two records: ${earlier} and ${outcome}`);
    this.records.set(name, match);
    this.see(name, gameServerName);

    const isTrue =
      outcome === "Drained"
        ? this.drains.hasCome(nodeName, annotations?.[DRAIN_DEADLINE_ANNOTATION] ?? "")
        : [name, gameServerName, fleet, nodeName].some((each) => this.causes.get(each)?.has(outcome));
    recorded(isTrue, `${name} is recorded as ${outcome} (${message}), and nothing like that befell it`);
    recorded(outcome !== "Crashed" || exitCode === 3, `${name} exited with 3, and its record says ${exitCode}`);
    recorded(outcome !== "Ended" || /user-\d/.test(message), `"${message}" does not say who ended ${name}`);
  }
}
