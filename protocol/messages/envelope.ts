import type { Address } from "../addresses.js";
import type { Message } from "./catalogue.js";

/** Releases N and N−1 run together, so new fields are optional. Raise this only when that cannot be done. */
export const MESSAGE_VERSION = 1;

/** What travels on an actor's subject. A reply goes to the NATS reply subject, bare or as a `Failure`. */
export interface Envelope<Body = Message> {
  v: number;
  to: Address;
  /** The sending actor, or a word for anyone else, such as "gateway". */
  from: Address | string;
  message: Body;
  /** From an actor: the journal sequence of the batch that sent it. It tells the message's age without a clock. */
  sentIn?: number;
}
