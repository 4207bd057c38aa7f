/**
 * one-owner, match-is-safe and no-leak, judged from outside.
 *
 * Every request adds its own name to the server's list of guests, and nothing takes one away. So an answer, a watch
 * and the game itself each show which requests a server was given to, and in what order.
 */
import type { KeptServer } from "../../../protocol/messages/host-runtime.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { World } from "../../support/world.js";
import { ROOMS } from "../fleets.js";
import { ensure } from "../promises.js";
import type { Drains } from "./drains.js";
import { watch } from "./watch.js";

/** What a request asked of the server that it would get. */
export interface Wanted {
  ready: boolean;
  room: boolean;
  /** It closes the match that it starts or joins. */
  closes?: boolean;
}

/** A server as an answer, a watch or its game showed it. */
export interface Sighting {
  state: string;
  lists?: Record<string, { values: string[] }>;
  counters?: Record<string, { count: number; capacity: number }>;
  /** The last SDK call that has been answered. */
  lastStep?: number;
}

interface Reservation {
  /** The number of the SDK call. */
  step: number;
  until: number;
}

interface History {
  fleet?: string;
  host?: string;
  /** The longest list of guests that anybody has seen. */
  guests: string[];
  /** The last guest that the game knew of, at each of its calls of Ready() and Reserve(). */
  released: Set<string | undefined>;
  reservation?: Reservation & {
    /** Somebody has seen the server Reserved. Until then, it may have been allocated or scaled away first. */
    isConfirmed?: boolean;
    /** It was called during a match, so the server was never free to be scaled away. */
    followsMatch: boolean;
  };
  /** A user or the game has asked for its end, provided that it has no more guests than this. */
  mayEndWith: number;
  /** The guest that closed its present match. */
  closedBy?: string;
  process?: "running" | "ended";
  isGone?: boolean;
}

export const guestsOf = ({ lists }: Pick<Sighting, "lists">): string[] => lists?.guests?.values ?? [];

export class ServerChecks {
  private readonly histories = new Map<string, History>();
  private readonly requests = new Map<string, Wanted & { server?: string }>();
  /** Fleets that are being deleted with their matches. */
  private readonly doomed = new Set<string | undefined>();
  /** The guests that a watch has shown. */
  private readonly stored = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly drains: Drains,
  ) {
    watch(world, "GameServer", (is, was) => (is ? this.onChange(is, was) : this.onRemoval(was!)));
    watch(world, "Fleet", (is, was) => {
      if (is || !this.doomed.delete(was!.name)) return;
      for (const [name, { fleet }] of this.histories) if (fleet === was!.name) this.allowEnd(name);
    });
  }

  onRequest(guest: string, wanted: Wanted): void {
    this.requests.set(guest, { ...wanted });
  }

  onGrant(guest: string, grant: Sighting & { gameServerName: string }): void {
    const name = grant.gameServerName;
    ensure(guestsOf(grant).at(-1) === guest, "retry-is-safe", `${guest} got the answer of another request`);
    this.see(name, grant, `the answer to ${guest}`);
    // A server may be granted and end within one batch, so that no watch shows the grant.
    const { isGone, guests } = this.historyOf(name);
    if (isGone) return this.checkHeld(name, { state: "gone" }, guests, "a watch");
    ensure(this.stored.has(guest), "acked-is-kept", `${guest} was granted ${name}, and a read does not show it`);
  }

  /** The game has given up the match that it knows of, by Ready() or by Reserve(). */
  onRelease({ placement, view }: KeptServer, reservation?: Reservation): void {
    const history = this.historyOf(placement.server.name);
    const guest = guestsOf(view).at(-1);
    history.reservation = reservation && { ...reservation, followsMatch: !!guest && !history.released.has(guest) };
    history.released.add(guest);
  }

  /** Its game has ended or failed, or a user deletes it. A conditional delete covers only the guests that it saw. */
  allowEnd(name: string, guests = Infinity): void {
    const history = this.historyOf(name);
    history.mayEndWith = Math.max(history.mayEndWith, guests);
  }

  allowEndOfFleet(fleet: string): void {
    this.doomed.add(fleet);
  }

  /** A start that the host never got to report is sent again, and its first process is gone. */
  onReboot(name: string): void {
    this.allowEnd(name);
    this.historyOf(name).process = undefined;
  }

  onProcessStarted({ placement: { server } }: KeptServer): void {
    const history = this.historyOf(server.name);
    ensure(!history.process, "no-leak", `${server.name} got a second process`);
    history.process = "running";
  }

  onProcessEnded({ placement: { server } }: KeptServer): void {
    const history = this.historyOf(server.name);
    history.process &&= "ended";
    this.checkHeld(server.name, { state: "without its process", lastStep: Infinity }, history.guests, "its host");
  }

  see(name: string, sighting: Sighting, witness: string): void {
    const history = this.historyOf(name);
    const guests = guestsOf(sighting);
    guests.forEach((guest, place) => {
      if (place === history.guests.length) this.admit(name, guest);
      const known = history.guests[place];
      ensure(guest === known, "acked-is-kept", `${witness} shows ${guest} on ${name} in place of ${known}`);
    });
    for (const { count, capacity } of Object.values(sighting.counters ?? {}))
      ensure(count <= capacity, "one-owner", `${witness} shows a counter of ${name} at ${count} of ${capacity}`);
    this.checkHeld(name, sighting, guests, witness);
  }

  /** Once all is quiet: each game has heard of every guest, and processes and GameServers agree. */
  checkAtRest(): void {
    for (const { name: host, runtime } of this.world.hosts.values()) {
      const listed = this.world.servers({ host }).map(({ name }) => name);
      const running = runtime.running().map(({ placement }) => placement.server.name);
      const [runs, has] = [running.sort().join(), listed.sort().join()];
      ensure(runs === has, "no-leak", `${host} runs [${runs}], and its GameServers are [${has}]`);
      for (const { placement, view } of runtime.running()) {
        const { name } = placement.server;
        const unheard = this.historyOf(name).guests[guestsOf(view).length];
        ensure(!unheard, "acked-is-kept", `the game of ${name} was never told of ${unheard}`);
      }
    }
  }

  private historyOf(name: string): History {
    if (!this.histories.has(name)) this.histories.set(name, { guests: [], released: new Set(), mayEndWith: -1 });
    return this.histories.get(name)!;
  }

  private admit(name: string, guest: string): void {
    const history = this.historyOf(name);
    const { guests, released, reservation } = history;
    const request = this.requests.get(guest)!;
    ensure(!request.server, "retry-is-safe", `${guest} took both ${request.server} and ${name}`);
    const isInMatch = guests.length > 0 && !released.has(guests.at(-1));
    ensure(
      !(request.ready && isInMatch),
      "one-owner",
      `${guest} asked for a Ready server and got ${name}, whose game was still playing for ${guests.at(-1)}`,
    );
    const isReserved = reservation?.isConfirmed && this.world.clock.now() < reservation.until;
    ensure(!isReserved, "one-owner", `${guest} got ${name}, which its game had reserved`);
    ensure(
      !request.room || guests.length < ROOMS,
      "one-owner",
      `${guest} asked for room and got ${name}, whose ${ROOMS} rooms had gone to ${guests.join(", ")}`,
    );
    if (!isInMatch) history.closedBy = undefined;
    ensure(!history.closedBy, "closed-is-full", `${guest} joined ${name}, which ${history.closedBy} had closed`);
    if (request.closes) history.closedBy = guest;
    request.server = name;
    guests.push(guest);
  }

  private checkHeld(name: string, { state, lastStep = -1 }: Sighting, guests: string[], witness: string): void {
    const history = this.historyOf(name);
    const { reservation, released, mayEndWith, fleet, host } = history;
    const isInReservation = reservation && lastStep >= reservation.step && this.world.clock.now() < reservation.until;
    if (isInReservation && state === "Reserved") reservation.isConfirmed = true;
    const isHeld = state === "Reserved" || state === "Allocated";
    const isEnding = !isHeld && state !== "Ready";
    if (isEnding && (guests.length <= mayEndWith || this.doomed.has(fleet) || this.drains.hasCome(host))) return;
    ensure(
      state === "Allocated" || guests.length === 0 || released.has(guests.at(-1)),
      "match-is-safe",
      `${witness} shows ${name} ${state} during the match of ${guests.at(-1)}`,
    );
    ensure(
      isHeld || !isInReservation || !(reservation.isConfirmed || reservation.followsMatch),
      "match-is-safe",
      `${witness} shows ${name} ${state} while its game has reserved it`,
    );
  }

  private onChange({ name, pool, state, data }: RecordOf<"GameServer">, was?: RecordOf<"GameServer">): void {
    Object.assign(this.historyOf(name), { fleet: pool, host: data.host });
    const lost = was && guestsOf(was.data)[guestsOf(data).length];
    ensure(!lost, "acked-is-kept", `a watch no longer shows ${lost} on ${name}`);
    const joined = was && guestsOf(data)[guestsOf(was.data).length];
    const isDrained = data.closedByDrain && was?.data.closedByDrain && data.since === was.data.since;
    ensure(!(joined && isDrained), "closed-is-full", `${joined} joined ${name}, whose host was being drained`);
    this.see(name, { ...data, state }, "a watch");
    for (const guest of guestsOf(data)) this.stored.add(guest);
    const isOver = ["Shutdown", "Unhealthy", "Error"].includes(state);
    ensure(!isOver || data.reason?.message, "says-why", `${name} is ${state} for no reason`);
  }

  private onRemoval({ name }: RecordOf<"GameServer">): void {
    const { process, guests } = Object.assign(this.historyOf(name), { isGone: true });
    this.checkHeld(name, { state: "gone", lastStep: Infinity }, guests, "a watch");
    ensure(process !== "running", "no-leak", `${name} is gone, and its process still runs`);
  }
}
