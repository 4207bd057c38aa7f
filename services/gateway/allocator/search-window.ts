import { keyOf, type Address } from "../../../protocol/addresses.js";
import { failure } from "../../../protocol/errors.js";
import type { Overload } from "../../../protocol/messages/index.js";
import { Refusals, type Clock } from "../../lib/bus/index.js";

/** For each fleet at which searches begin. A wide window fills batches better, and a narrow one recovers sooner. */
export const SEARCH_WINDOW = { min: 64, max: 512 };
/** Half the time after which a Ticket asks again. */
const QUICK_MS = 250;
/** A search that began at the last moment would end in doubt, where Busy says that nothing was done. */
const WAITED_SHARE_MAX = 0.8;

export const TOO_MANY_SEARCHES = failure(
  "Busy",
  "more searches begin at the same fleet than can be served in time, and this one took no server; retry shortly",
);

export interface Place {
  /** Undefined if the search may begin at once. Otherwise it resolves to true at its turn, or to false if it has left. */
  turn?: Promise<boolean>;
  /** Does nothing once its turn has come. */
  stopWaiting(this: void): void;
  /** Passes the place on, once the search has ended. */
  leave(): void;
}

interface Group {
  width: number;
  /** When each began. */
  open: Map<Place, number>;
  waiting: Map<Place, (hasTurn: boolean) => void>;
}

/**
 * Lets only so many searches be under way at a time, first come first served. A pool cannot turn a Ticket away, since
 * an earlier copy of its question may yet take a server. So thousands of Tickets would wait there, and all ask again,
 * until their messages crowded out the journal's. A search that waits here costs the shards nothing.
 */
export class SearchWindow {
  private readonly groups = new Map<string, Group>();
  private readonly refusals = new Map<string, Refusals>();

  constructor(private readonly clock: Clock) {}

  enter(firstPool: Address, leftMs: number): Place {
    const key = keyOf(firstPool);
    const group: Group = this.groups.get(key) ?? { width: SEARCH_WINDOW.min, open: new Map(), waiting: new Map() };
    this.groups.set(key, group);
    const { open, waiting } = group;
    const place: Place = {
      stopWaiting: () => waiting.get(place)?.(false),
      leave: () => this.leave(key, group, place),
    };
    if (open.size < group.width) open.set(place, this.clock.now());
    else place.turn = this.wait(key, group, place, leftMs * WAITED_SHARE_MAX);
    return place;
  }

  overloadOf(firstPool: Address): Overload | undefined {
    return this.refusals.get(keyOf(firstPool))?.overloadAt(this.clock.now());
  }

  /** A quick search widens the window if others wait, and a slow one narrows it. */
  private leave(key: string, group: Group, place: Place): void {
    const { open, waiting, width } = group;
    const beganAt = open.get(place);
    if (beganAt === undefined) return;
    open.delete(place);
    if (this.clock.now() - beganAt > QUICK_MS) group.width = Math.max(SEARCH_WINDOW.min, width - 1);
    else if (waiting.size > 0) group.width = Math.min(SEARCH_WINDOW.max, width + 1);
    for (const begin of waiting.values()) {
      if (open.size >= group.width) break;
      begin(true);
    }
    if (open.size === 0) this.groups.delete(key);
  }

  private wait(key: string, { open, waiting }: Group, place: Place, milliseconds: number): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = this.clock.after(Math.ceil(milliseconds), () => {
        const refusals = this.refusals.get(key) ?? new Refusals();
        this.refusals.set(key, refusals);
        refusals.note(this.clock.now());
        place.stopWaiting();
      });
      waiting.set(place, (hasTurn) => {
        cancel();
        waiting.delete(place);
        if (hasTurn) open.set(place, this.clock.now());
        resolve(hasTurn);
      });
    });
  }
}
