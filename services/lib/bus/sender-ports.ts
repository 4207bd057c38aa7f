import { nuid } from "nats";
import { systemClock, type Clock } from "./ports.js";

/** What a sender of requests takes from its machine, apart from the connection. The simulation seeds these. */
export interface SenderPorts {
  clock: Clock;
  /** From 0 up to 1. */
  random(): number;
  newUid(): string;
}

export const systemPorts: SenderPorts = { clock: systemClock, random: Math.random, newUid: () => nuid.next() };
