import type {
  CounterStatus,
  DefaultedGameServerSpec,
  ListStatus,
  PlayerStatus,
  StatusPort,
} from "../resources/index.js";
import type { Loan } from "./clusters.js";
import type { Reason, StoredMeta } from "./meta.js";

/** What games and allocations count on a server. */
export interface Occupancy {
  counters?: Record<string, CounterStatus>;
  lists?: Record<string, ListStatus>;
  players?: PlayerStatus;
}

export interface RefusedStep {
  step: number;
  message: string;
}

/** One stay in Allocated. Its name, and all else that a Match shows, is derived: see `views/match.ts`. */
export interface MatchData {
  /** The time at which it began, raised if need be to pass the id of the server's last match. */
  id: number;
  startedAt: number;
  /** The server's count of `allocations` once the match had begun. */
  firstAllocation: number;
  /** The first `REQUEST_IDS_SHOWN`, and then the latest, until those are handed to the history. */
  requestIds?: string[];
  /** True once the game has said, in this match, that it has loaded. */
  loaded?: boolean;
  /** True if the history may hold it as HostLost. */
  wasLost?: boolean;
  /** Its latest allocations that came by a policy, oldest first. */
  loans?: Loan[];
  /** How many of its allocations have been given back. */
  givenBack?: number;
  /** The last allocation whose `onAllocate` has ended, and the latest `FAILED_HOOKS_KEPT` for which it failed. */
  hooks?: { ended: number; failed: number[] };
}

/** What answers a wait for the game to load. Its host is shown this too, so that a restore does not lose it. */
export type MatchLoading = Pick<MatchData, "loaded" | "hooks">;

export const FAILED_HOOKS_KEPT = 32;

export interface GameServerData extends Occupancy {
  /** In a set, `labels` and `annotations` are absent for as long as they equal the template's. */
  meta: StoredMeta;
  /** The set whose template this server runs. */
  set?: string;
  /** Only for a server without a set. */
  spec?: DefaultedGameServerSpec;
  /** Its set's when the server was made: a later change does not move it. */
  scheduling?: DefaultedGameServerSpec["scheduling"];
  /** Its host ran it without a record. Its spec is then only that host's word, and entitles the host to nothing. */
  adopted?: boolean;

  host?: string;
  address?: string;
  /** Set once the host has accepted the server, in the order of the spec's ports. */
  ports?: StatusPort[];
  /** Counts the starts sent, so that a refusal names the one that it answers. */
  attempt: number;
  /** The number of the last SDK call applied. */
  lastStep: number;
  /** Refusals that the host may not have heard yet. */
  refusedSteps?: RefusedStep[];

  allocations: number;
  lastAllocatedAt?: number;
  /** Present exactly while the server is Allocated. */
  match?: MatchData;
  /** Of the last match that has ended. */
  lastMatchId?: number;
  reservedUntil?: number;
  /** When `spec.lifetime` ends the present state. */
  expiresAt?: number;
  /** When the present state began. */
  since: number;
  /** When the process started. */
  startedAt?: number;
  readyAt?: number;

  /** Why the server is in its present state, where that is not plain. */
  reason?: Reason;
  /** What the host is busy with before the process starts, or what its runtime cannot honour. */
  hostNote?: string;
  /** True once the host has said that no process is left. */
  ended?: boolean;
  exit?: ServerExit;
  /** True while a held server's host has been silent for so long that the server is no longer counted. */
  lost?: boolean;
  /** True while a held server's host is being drained. It is kept apart from the labels, which `uncordon` leaves alone. */
  closedByDrain?: boolean;
  /** The `spec.drainDeadline` of its host. It is a time on the wall clock, so it is kept as written. */
  drainDeadline?: string;
  /** True while it holds a match that began in a preview. A promotion must not open that to players. */
  isPreviewMatch?: boolean;
  /** Set by a delete that overrides the template's grace period. */
  graceSeconds?: number;
}

export interface ServerExit {
  code?: number;
  signal?: string;
  /** The end of the game's output, at most 2 KiB. */
  lastLines?: string;
  /** Its host ended it, as `dev` does when it stops. */
  wasStopped?: boolean;
}
