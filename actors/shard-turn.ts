import type { Address, RequestKind } from "../protocol/addresses.js";
import type { ReplyRoute } from "../protocol/codec.js";
import type { Message, Room } from "../protocol/messages/index.js";
import type { DataOf } from "../protocol/records/index.js";
import type { Labels } from "../protocol/resources/index.js";
import type { PoolInventory } from "./pool/inventory/pool-inventory.js";
import type { Turn } from "./turn.js";

/** `unsynced`: it has not yet told this shard what it runs, and is about to. */
export type HostAvailability = "usable" | "draining" | "unsynced" | "silent";

/** A host as a place for new servers. Its room is net of the starts that its last heartbeat cannot show yet. */
export interface HostOffer {
  name: string;
  labels: Labels;
  free: Room;
  servers: number;
  closed?: "silent" | "cordoned";
}

export interface HostsView {
  availability(host: string): HostAvailability;
  /** Fresh copies, which a planner may change. */
  offers(): HostOffer[];
  configure(host: string, settings: { cordoned: boolean; draining: boolean }): void;
}

/** The turn of an actor that works with its shard's own indexes: a pool, its members, a Ticket or a Host. */
export interface ShardTurn extends Turn {
  readonly shardCount: number;
  readonly hosts: HostsView;
  /** How long a granted request is remembered. */
  readonly rememberMs: number;
  /** The pool that this actor is, or lives in. */
  readonly inventory: PoolInventory;
  /** False once the shard remembers as many requests as it may. */
  canRemember(): boolean;
  /** False once the shard holds as many unanswered requests, of this kind or in bytes, as it may. */
  canHold(kind: "Waiter" | "Ticket"): boolean;

  /** To a member of this shard, as a turn of its own: that keeps large work in small turns, behind allocations. */
  sendLater(to: Address, message: Message): void;
  /** As `sendLater`, but ahead of every message from outside. */
  sendNext(to: Address, message: Message): void;
  /** Not stored: a pool is reviewed after each load, and asks again. */
  reviewAt(time: number): void;

  put<Kind extends RequestKind>(address: Address<Kind>, data: DataOf[Kind]): void;
  remove(address: Address<RequestKind>): void;
  eventAbout(about: Address, uid: string, reason: string, message: string): void;
  /** As `reply`, and counted as this pool's answer to an allocation. `packed` spares encoding the body again. */
  answer(route: ReplyRoute, body: unknown, packed?: Uint8Array): void;
}

export type InShard<Body extends { type: string }> = Body extends unknown ? Body & { turn: ShardTurn } : never;
/** The message of the catalogue with this type, as its chart receives it. */
export type Got<Type extends Message["type"]> = InShard<Extract<Message, { type: Type }>>;
