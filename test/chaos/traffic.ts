/** Matchmakers, and somebody who writes through the API. They go on through a fault, and keep its history. */
import { setTimeout as sleep } from "node:timers/promises";
import { AllocationError, type AllocateOptions, type StadionClient } from "../../services/client/index.js";
import { until } from "../support/wait.js";
import { PATIENCE, type Cluster } from "./cluster.js";
import type { History, Match } from "./history.js";

export const MATCH_LABEL = "match";
export const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";

const SLOW_PACE_MS = 1000;
const WRITE_EVERY_MS = 300;
const REPLAYS_AT_ONCE = 100;

export interface Matchmaker {
  client: StadionClient;
  /** A fleet, or selectors. */
  target: AllocateOptions;
}

export interface Pace {
  everyMs: number;
  /** After this many matches a matchmaker slows down, so that a slow machine does not run out of servers. */
  briskMatches: number;
}

export class Traffic implements History {
  readonly matches: (Match & Matchmaker)[] = [];
  readonly written: string[] = [];
  /** Calls that ended without a server. Each was made again with the same id. */
  readonly failures: string[] = [];
  /** From a match's first call to its grant. */
  longestWaitMs = 0;
  /** For each matchmaker, when it first asked for the last match that it got. */
  private readonly servedSince: number[];
  private readonly loops: Promise<void>[];
  private isOver = false;
  private giveUpAt = Infinity;

  constructor(
    private readonly cluster: Cluster,
    private readonly round: number,
    matchmakers: Matchmaker[],
    private readonly pace: Pace,
  ) {
    this.servedSince = matchmakers.map(() => -Infinity);
    this.loops = [...matchmakers.map((matchmaker, index) => this.makeMatches(matchmaker, index)), this.write()];
    // `stop` reports them.
    for (const loop of this.loops) loop.catch(() => {});
  }

  /** Resolves once every matchmaker has been granted a request that it made after this call. */
  async flows(): Promise<void> {
    const now = performance.now();
    await until(() => this.servedSince.every((since) => since > now), "every matchmaker is served", PATIENCE).catch(
      (error) => Promise.reject(new Error(`${error.message}; the last failure: ${this.failures.at(-1)}`)),
    );
  }

  async stop(patienceMs = PATIENCE.timeoutMs): Promise<void> {
    this.isOver = true;
    this.giveUpAt = Date.now() + patienceMs;
    await Promise.all(this.loops);
  }

  /** Asks again for every match, as a matchmaker would that had lost its memory. */
  async replay(): Promise<void> {
    for (let start = 0; start < this.matches.length; start += REPLAYS_AT_ONCE) {
      const some = this.matches.slice(start, start + REPLAYS_AT_ONCE);
      await Promise.all(some.map(async (match) => match.servers.push(await this.ask(match, match.requestId))));
    }
  }

  /** One match, asked for until it is granted. */
  async allocate(matchmaker: Matchmaker, name: string): Promise<Match> {
    const requestId = this.idOf(name);
    const match = { ...matchmaker, requestId, servers: [await this.ask(matchmaker, requestId)] };
    this.matches.push(match);
    return match;
  }

  idOf(name: string): string {
    return `round-${this.round}-${name}`;
  }

  private async ask({ client, target }: Matchmaker, requestId: string): Promise<string> {
    for (; Date.now() < this.giveUpAt; await sleep(100)) {
      try {
        const answer = await client.allocate({ ...target, ...requestOf(requestId) });
        if (answer.state === "Allocated") return answer.gameServerName;
        this.failures.push(`${requestId}: ${answer.reason}`);
      } catch (error) {
        if (!(error instanceof AllocationError) || !["Busy", "Unavailable"].includes(error.code)) throw error;
        this.failures.push(`${requestId}: ${error.message}`);
      }
    }
    throw new Error(`${requestId} was never granted; the last failure: ${this.failures.at(-1)}`);
  }

  private async makeMatches(matchmaker: Matchmaker, index: number): Promise<void> {
    for (let count = 0; !this.isOver; count++) {
      const askedAt = performance.now();
      await this.allocate(matchmaker, `${index}-${count}`);
      this.longestWaitMs = Math.max(this.longestWaitMs, performance.now() - askedAt);
      this.servedSince[index] = askedAt;
      await sleep(count < this.pace.briskMatches ? this.pace.everyMs : SLOW_PACE_MS);
    }
  }

  /** Does not wait for its answers: a gateway that is frozen or cut off gives none for long. */
  private async write(): Promise<void> {
    const { api, gateways } = this.cluster;
    for (let count = 0; !this.isOver; count++) {
      const name = this.idOf(`note-${count}`);
      const body = { apiVersion: "v1", kind: "ConfigMap", metadata: { name } };
      api("POST", CONFIG_MAPS, { body, gateway: gateways[count % gateways.length] }).then(
        ({ status }) => status === 201 && !this.isOver && this.written.push(name),
        () => {},
      );
      await sleep(WRITE_EVERY_MS);
    }
  }
}

/** The label shows which request took a server, also one whose answer nobody heard. */
export function requestOf(requestId: string) {
  return { requestId, scheduling: "Distributed", metadata: { labels: { [MATCH_LABEL]: requestId } } } as const;
}
