import { tcpTwinIndex, type DefaultedPort, type StatusPort } from "../../../../protocol/resources/index.js";

export type PortRanges = Record<string, [number, number]>;
export type PortChoice = { ports: StatusPort[] } | { problem: string };

const TCP = 1;
const UDP = 2;
const FOREIGN = 4;
const PING = 8;

interface Range {
  first: number;
  last: number;
  free: number;
  /** Numbers are handed out round-robin, so a late packet for a finished match seldom reaches the next one. */
  next: number;
}

/** Two Static ports may share a number over different protocols. A number that the host picked is never shared. */
function claimOf({ portPolicy, protocol }: DefaultedPort): number {
  if (portPolicy === "None") return 0;
  if (portPolicy !== "Static") return TCP | UDP;
  return protocol === "TCP" ? TCP : UDP;
}

/** Which of a host's port numbers are in use. One table serves every range and Static ports, so none can collide. */
export class PortTable {
  private readonly claims = new Uint8Array(65_536);
  private readonly ranges = new Map<string, Range>();

  constructor(ranges: PortRanges) {
    for (const [name, [first, last]] of Object.entries(ranges)) {
      this.ranges.set(name, { first, last, free: last - first + 1, next: first });
    }
  }

  capacity(): Record<string, number> {
    return Object.fromEntries([...this.ranges].map(([name, { first, last }]) => [name, last - first + 1]));
  }

  free(): Record<string, number> {
    return Object.fromEntries([...this.ranges].map(([name, { free }]) => [name, free]));
  }

  /** Takes a number for every port, or none at all. */
  choose(wanted: DefaultedPort[]): PortChoice {
    const chosen = wanted.map(({ name }) => ({ name, port: 0 }));
    // Static ports go first, or a Dynamic port of the same server could take their number.
    for (const isFixedPass of [true, false]) {
      for (const [index, port] of wanted.entries()) {
        const isFixed = port.portPolicy === "Static" || port.portPolicy === "None";
        if (isFixed !== isFixedPass) continue;
        const twin = chosen[tcpTwinIndex(wanted, index)]?.port;
        const number = isFixed ? this.fixedNumber(port) : twin || this.nextNumber(port.range);
        if (typeof number === "string") {
          this.release(wanted, chosen);
          return { problem: `no free port: ${number}` };
        }
        chosen[index] = { name: port.name, port: number };
        this.add(number, claimOf(port));
      }
    }
    return { ports: chosen };
  }

  restore(wanted: DefaultedPort[], ports: StatusPort[]): void {
    wanted.forEach((port, index) => this.add(ports[index]?.port ?? 0, claimOf(port)));
  }

  release(wanted: DefaultedPort[], ports: StatusPort[]): void {
    wanted.forEach((port, index) => this.remove(ports[index]?.port ?? 0, claimOf(port)));
  }

  reserveForPing(number: number): void {
    this.add(number, PING);
  }

  markForeign(number: number): void {
    this.add(number, FOREIGN);
  }

  clearForeign(number: number): void {
    this.remove(number, FOREIGN);
  }

  private fixedNumber(port: DefaultedPort): number | string {
    if (port.portPolicy === "None") return port.containerPort ?? 0;
    const number = port.hostPort ?? 0;
    const claims = this.claims[number] ?? 0;
    if (claims & PING) return `the Static port ${number} is the agent's --ping-port`;
    if (claims & FOREIGN) return `another program has bound the Static port ${number}`;
    if (claims & claimOf(port)) return `another server has the Static port ${number}/${port.protocol}`;
    return number;
  }

  private nextNumber(rangeName: string): number | string {
    const range = this.ranges.get(rangeName);
    if (!range) return `the host has no port range "${rangeName}"`;
    const { first, last } = range;
    if (range.free === 0) return `all of the range "${rangeName}" (${first}-${last}) is in use`;
    const ahead = this.claims.subarray(0, last + 1).indexOf(0, range.next);
    const number = ahead === -1 ? this.claims.indexOf(0, first) : ahead;
    range.next = number + 1;
    return number;
  }

  private add(number: number, claim: number): void {
    this.set(number, (this.claims[number] ?? 0) | claim);
  }

  private remove(number: number, claim: number): void {
    this.set(number, (this.claims[number] ?? 0) & ~claim);
  }

  private set(number: number, claims: number): void {
    if (number === 0) return;
    const freed = Number(claims === 0) - Number(this.claims[number] === 0);
    this.claims[number] = claims;
    for (const range of this.ranges.values()) {
      if (number >= range.first && number <= range.last) range.free += freed;
    }
  }
}
