import type { Address, RecordKind } from "../protocol/addresses.js";
import type { ReplyRoute } from "../protocol/codec.js";
import type { Message, Room } from "../protocol/messages/index.js";
import type { RecordOf, RememberedAnswer } from "../protocol/records/index.js";
import type { Labels } from "../protocol/resources/index.js";
import type { HostAbilities } from "../protocol/resources/pod-support.js";
import type { PoolInventory } from "./pool/inventory/pool-inventory.js";

/**
 * `emptying`: as `draining`, but its matches stay open.
 * `unsynced`: it has not yet told this shard what it runs, and is about to.
 */
export type HostAvailability = "usable" | "emptying" | "draining" | "unsynced" | "silent";

/** A host as a place for new servers. Its room is net of the starts that its last heartbeat cannot show yet. */
export interface HostOffer {
  name: string;
  labels: Labels;
  abilities?: HostAbilities;
  /** It runs games and states no abilities, so it would give a server an empty folder for a claim, and collect no files. */
  isOfEarlierRelease?: boolean;
  free: Room;
  servers: number;
  closed?: "silent" | "cordoned" | "shortOfDisk";
}

export interface HostsView {
  availability(host: string): HostAvailability;
  /** Fresh copies, which a planner may change. */
  offers(): HostOffer[];
}

/**
 * What an actor can read while it handles one message: its shard as the message found it, the time, and new ids.
 * Nothing can be changed through it. An actor acts only by [effects](./effects.ts).
 */
export interface Env {
  readonly self: Address;
  /** The innermost state in which the message found the actor. */
  readonly state: string;
  readonly sender: Address | string;
  /** Where the message's answer goes, if it wants one. */
  readonly replyTo: ReplyRoute | undefined;
  readonly now: number;

  readonly shardCount: number;
  readonly hosts: HostsView;
  /** The pool that this actor is, or lives in. */
  readonly inventory: PoolInventory;
  read<Kind extends RecordKind>(address: Address<Kind>): RecordOf<Kind> | undefined;

  /** How long a granted request is remembered. */
  readonly rememberMs: number;
  /** All that is remembered under this name in the actor's namespace. */
  recall(name: string): RememberedAnswer[1][];
  /** False once this fleet, or this namespace's searches in this shard, remember as many grants as they may. */
  canRemember(): boolean;
  /** False once the shard holds as many unanswered requests, of this kind or in bytes, as it may. */
  canHold(kind: "Waiter" | "Ticket"): boolean;

  /** A number above `previous`, and above any that an earlier actor at this address was given. */
  nextNumber(previous: number): number;
  newUid(): string;
  /** Five characters, for a generated name. */
  newSuffix(): string;
}

/** A message as a chart receives it. */
export type Delivered<Body extends { type: string }> = Body extends unknown ? Body & { env: Env } : never;
/** The message of the catalogue with this type, as a chart receives it. */
export type Got<Type extends Message["type"]> = Delivered<Extract<Message, { type: Type }>>;
/** The same, with what the actor's planner for that message has decided. */
export type Decided<Type extends Message["type"], Decision> = Got<Type> & { decision: Decision };
