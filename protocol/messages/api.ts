import type { Address } from "../addresses.js";
import type { StoredRecord, WritableMeta } from "../records/index.js";
import type { CountersAndLists, GameServerState } from "../resources/index.js";

/** What every write and verb from a gateway carries. */
export interface Authored {
  /** Made by the gateway and kept across its resends, which makes them harmless. */
  writeId: string;
  /** The name of the credential that asked for it. */
  by?: string;
  /** The API's verb, for the audit log. */
  via?: string;
}

interface Write extends Authored {
  /** Run the turn, answer, and undo it. */
  dryRun?: boolean;
}

/** From a gateway, validated and defaulted. A GameServer's spec is a `DefaultedGameServerSpec`. */
export interface ApiCreate<Spec = unknown> extends Write {
  type: "api.create";
  uid: string;
  generateName?: string;
  meta: WritableMeta;
  spec: Spec;
}

/** From a gateway. It replaces the writable metadata and the spec (a GameServer's spec is ignored). */
export interface ApiUpdate<Spec = unknown> extends Write {
  type: "api.update";
  uid: string;
  /** The resourceVersion that the write is based on. A later change to spec or metadata is a Conflict. */
  version: number;
  meta: WritableMeta;
  spec: Spec;
  /** GameServers only: a state to move to. It needs the exact current version. */
  state?: GameServerState;
  /** GameServers only: what replaces its counters or its lists. It needs the exact current version too. */
  occupancy?: CountersAndLists;
}

export interface ApiDelete extends Write {
  type: "api.delete";
  uid: string;
  version?: number;
  /** What becomes of matches: `end` them (the default), `refuse` if there are any, or, for a Fleet, `drain` them. */
  matches?: "end" | "drain" | "refuse";
  graceSeconds?: number;
  /** GameServers only: why, if nobody asked for the server itself to be deleted. */
  cause?: "PodDeleted" | "Evicted" | "OwnerDeleted";
}

/** Answers every write, and `record.get`. The record is as committed; after a removal it is the last one. */
export interface RecordReply {
  record: StoredRecord;
  removed?: boolean;
  /** The journal sequence that holds the write. */
  sequence: number;
}

/** From anyone, answered by the shard: with a `RecordReply`, or to an actor with `record.found`. */
export interface RecordGet {
  type: "record.get";
  /** Repeated in `record.found`, for an actor that must know which question is answered. */
  round?: number;
}

export interface RecordFound {
  type: "record.found";
  address: Address;
  record?: StoredRecord;
  round?: number;
}

/** From the shard, to an actor whose message found nobody. */
export interface ActorAbsent {
  type: "actor.absent";
  address: Address;
  messageType: string;
}

/**
 * From the shard: `restored` after a load, `deadline` when the actor's stored deadline has come, and `resend` while
 * something that it sent is unacknowledged.
 */
export type Wake = { type: "restored" } | { type: "deadline" } | { type: "resend" };

/** Work outside the cluster. It may be lost in a failover, so its actor keeps a deadline for asking again. */
export interface HttpCall {
  id: string;
  url: string;
  method: string;
  headers?: Record<string, string>;
  body?: string;
  timeoutMs: number;
  insecure?: boolean;
  /** Only those that repeat the request, to the same host. */
  followsRedirects?: boolean;
  /** PEM. */
  ca?: string;
}

export type HttpResult = { status: number; body: string } | { problem: string };

export interface HttpAnswered {
  type: "http.answered";
  id: string;
  result: HttpResult;
}

export type ApiMessage =
  ApiCreate | ApiUpdate | ApiDelete | RecordGet | RecordFound | ActorAbsent | Wake | HttpAnswered;
