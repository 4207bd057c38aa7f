/**
 * What shards and agents say to each other. Either end may restart, and any message may be lost, late or repeated.
 *
 * - Commands state levels. A shard sends each again until its batch is acknowledged.
 * - An agent drops a batch that is for another session, or older by (era, sequence) than the last that it applied
 *   from that shard. So a late start never revives a server, and neither the order nor a refusal needs the disk.
 * - Facts in a report only ever advance, so their order does not matter. An agent sends a report again until the
 *   server's view shows all of it, or the server is forgotten.
 */
import type { MatchLoading, RefusedStep, Occupancy } from "../records/index.js";
import type { DefaultedGameServerSpec, GameServerState, Labels, StatusPort } from "../resources/index.js";

export interface ServerRef {
  namespace: string;
  name: string;
  pool: string;
  uid: string;
}

/** The record as its host needs it: what the SDK shows the game, and what has been heard of the host's reports. */
export interface ServerView extends Occupancy {
  revision: number;
  state: GameServerState;
  labels: Labels;
  annotations: Labels;
  createdAt: number;
  deletedAt?: number;
  generation: number;
  allocations: number;
  /** Of the running match, which so keeps its name through a restore or an adoption. */
  matchId?: number;
  loading?: MatchLoading;
  /** Steps up to this one are committed, and took effect unless they are among `refusedSteps`. */
  lastStep: number;
  refusedSteps?: RefusedStep[];
  /** The furthest phase that the record reflects. */
  heard: "nothing" | "accepted" | "running";
  hostNote?: string;
  reservedUntil?: number;
  /** The era of the batch that brought it. The agent adds this. */
  era?: number;
}

/** What a Host wants of its agent. */
export interface HostOrders {
  cordoned: boolean;
  draining: boolean;
  drainDeadline?: string;
  /** Its HostPool has cordoned it. Its free servers move as in a drain, and its matches stay open. */
  emptying?: boolean;
  /** The labels that users set on the Host. */
  addedLabels?: Labels;
  /** While it is being retired: the generation of the Host's spec, so that an answer to an earlier one never counts. */
  retirement?: number;
}

export type HostCommand =
  /** Accept or refuse. For an attempt that is already known, only report again; a higher one replaces a refusal. */
  | { type: "start"; server: ServerRef; attempt: number; spec: DefaultedGameServerSpec; view: ServerView }
  /** For a server that the agent does not know, `update` and `stop` are answered with an `ended` report. */
  | { type: "update"; server: ServerRef; view: ServerView }
  /** Show the view, then end the processes: preStop, SIGTERM, the grace period, SIGKILL. */
  | { type: "stop"; server: ServerRef; view: ServerView; graceSeconds?: number }
  /** The refusal or the end has been recorded. It never applies to a server that still runs. */
  | { type: "forget"; uid: string }
  /** Answer with `inventory`: every server of this shard. If it is `brief`, those with nothing to report may be `settled`. */
  | { type: "sync"; id: number; brief?: boolean }
  /** The server has no record. Answer with `orphan` if it still runs. */
  | { type: "describe"; uid: string }
  /** Answers `unclaimed` in an inventory with what the host needs to take the server's processes over. */
  | {
      type: "recover";
      server: ServerRef;
      attempt: number;
      spec: DefaultedGameServerSpec;
      ports: StatusPort[];
      view: ServerView;
    }
  /** From the Host actor. Kept on disk, and shown in the heartbeat. A cordoned or draining host refuses starts. */
  | ({ type: "configure" } & HostOrders);

/** On the host's commands topic. */
export interface CommandBatch {
  v: number;
  shard: number;
  session: number;
  /** Tells journals apart, since a restored one may count from a lower sequence. */
  era: number;
  /** The journal batch that committed these commands. It may yield several batches of commands. */
  sequence: number;
  id: number;
  commands: HostCommand[];
}

export const HEARTBEAT_EVERY_MS = 1000;
/** The most bytes of commands or reports in one batch. */
export const HOST_BATCH_BYTES_MAX = 256 * 1024;
