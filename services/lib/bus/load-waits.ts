/** Grants that are held back until their game has loaded. They are in memory only: whoever asks again waits again. */
import { encode } from "../../../protocol/codec.js";
import { failure, type Failure } from "../../../protocol/errors.js";
import { parseMatchName } from "../../../protocol/match-names.js";
import type { AllocationReply } from "../../../protocol/messages/index.js";
import { FAILED_HOOKS_KEPT, type GameServerData, type MatchData } from "../../../protocol/records/index.js";
import type { AllocationStatus } from "../../../protocol/resources/index.js";
import { allocationOfGrant } from "../../../protocol/views/game-server.js";
import type { Cancel, Clock } from "./ports.js";

/** Past this, a fleet that holds few is still served, up to twice as many in all. */
export const LOAD_WAITS_MAX = 16_384;
const ASSURED = 64;
/** A large grant counts as several. */
const BYTES_OF_ONE = 4096;

export const TOO_MANY_LOAD_WAITS: Failure = failure(
  "Busy",
  "too many answers already wait for their games to load; retry shortly, or leave out waitLoadedSeconds",
);
const INTERRUPTED = failure(
  "Unavailable",
  "a server was granted, and the wait for it to load was interrupted: send the same request id again",
);

export interface LoadWait {
  namespace: string;
  /** Whose share of the bound it takes. */
  group: string;
  grant: AllocationStatus;
  milliseconds: number;
  /** Its caller has no request id, and so could never get the grant again. */
  isAnonymous: boolean;
}

interface Held {
  grant: AllocationStatus;
  matchId: number;
  /** Undefined if the wait is interrupted. */
  finish(loaded: boolean | undefined): void;
}

/** `onAllocate` is how such a game hears of a join, so each allocation waits for its own run of it. */
function isLoadedFor(grant: AllocationStatus, { hooks, loaded, firstAllocation }: MatchData): boolean | undefined {
  if (!hooks) return loaded;
  const own = allocationOfGrant(grant, firstAllocation);
  if (own > hooks.ended) return undefined;
  const isForgotten = hooks.failed.length === FAILED_HOOKS_KEPT && own < Math.min(...hooks.failed);
  return !isForgotten && !hooks.failed.includes(own);
}

/** Undefined while the game loads, or the record is from before the match. */
function hasLoaded(server: GameServerData | undefined, { grant, matchId }: Held): boolean | undefined {
  if (server?.match?.id === matchId) return server.lost ? false : isLoadedFor(grant, server.match);
  return server && (server.match?.id ?? server.lastMatchId ?? 0) < matchId ? undefined : false;
}

export class LoadWaits {
  private readonly byServer = new Map<string, Set<Held>>();
  private readonly byGroup = new Map<string, number>();
  private total = 0;

  constructor(
    private readonly clock: Clock,
    private readonly most = LOAD_WAITS_MAX,
  ) {}

  get isEmpty(): boolean {
    return this.total === 0;
  }

  /** Ask before a server is taken. */
  refuses(group: string): boolean {
    return this.total >= 2 * this.most || (this.total >= this.most && (this.byGroup.get(group) ?? 0) >= ASSURED);
  }

  /** Answers once. Call `check` next, since the game may have loaded already. The result ends the wait at once. */
  hold(
    { namespace, group, grant, milliseconds, isAnonymous }: LoadWait,
    answer: (reply: AllocationReply) => void,
  ): Cancel {
    const key = `${namespace}/${grant.gameServerName}`;
    const weight = Math.ceil(encode(grant).length / BYTES_OF_ONE);
    const waits = this.byServer.get(key) ?? new Set();
    const held: Held = {
      grant,
      matchId: parseMatchName(grant.matchName ?? "")?.id ?? 0,
      finish: (loaded) => {
        if (!waits.delete(held)) return;
        if (waits.size === 0) this.byServer.delete(key);
        cancelTimer();
        this.count(group, -weight);
        answer(loaded === undefined && !isAnonymous ? INTERRUPTED : { ...grant, loaded: loaded ?? false });
      },
    };
    const cancelTimer = this.clock.after(Math.ceil(milliseconds), () => held.finish(false));
    this.byServer.set(key, waits.add(held));
    this.count(group, weight);
    return () => held.finish(undefined);
  }

  /** With the server's committed record, or none if it has gone. */
  check(namespace: string, server: string, data: GameServerData | undefined): void {
    for (const held of this.byServer.get(`${namespace}/${server}`) ?? []) {
      const loaded = hasLoaded(data, held);
      if (loaded !== undefined) held.finish(loaded);
    }
  }

  checkAll(read: (namespace: string, server: string) => GameServerData | undefined): void {
    for (const key of this.byServer.keys()) {
      const [namespace = "", server = ""] = key.split("/");
      this.check(namespace, server, read(namespace, server));
    }
  }

  interrupt(): void {
    for (const waits of this.byServer.values()) for (const held of waits) held.finish(undefined);
  }

  private count(group: string, weight: number): void {
    this.total += weight;
    const ofGroup = (this.byGroup.get(group) ?? 0) + weight;
    if (ofGroup === 0) this.byGroup.delete(group);
    else this.byGroup.set(group, ofGroup);
  }
}
