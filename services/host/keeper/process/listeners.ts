/** Games share the host's network, so a port alone does not say whose program answers there. */
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import type { Duplex } from "node:stream";
import type { ProbedPort } from "../../../../protocol/resources/probe-targets.js";
import type { PodContext, PortUse } from "../launcher.js";
import { datagramsTo, type Target } from "./datagrams.js";
import { HAS_PROCESS_TABLE, readProcessFile } from "./process-table.js";

export interface Listening {
  port: number;
  uid: number;
  inode: number;
}

const TCP_LISTEN = "0A";

/** The sockets that listen on one of these ports. Only Linux tells. */
export function listeningOn(protocol: "TCP" | "UDP", ports: number[]): Listening[] {
  const table = `net/${protocol.toLowerCase()}`;
  return (readProcessFile("self", table) + readProcessFile("self", `${table}6`)).split("\n").flatMap((line) => {
    const port = parseInt(/^\s*\d+: \w+:(\w{4}) /.exec(line)?.[1] ?? "", 16);
    if (!ports.includes(port)) return [];
    const [, , , state, , , , uid, , inode] = line.trim().split(/\s+/);
    return protocol === "UDP" || state === TCP_LISTEN ? { port, uid: Number(uid), inode: Number(inode) } : [];
  });
}

/** Which of the host's ports one server's processes listen on. */
export class ServerListeners {
  /** Finding a socket's process is slow, and a socket never changes hands. */
  private known: number[] = [];

  constructor(
    private readonly context: PodContext,
    private readonly isOwn: (socket: Listening) => boolean,
  ) {}

  /** The port that the game was told is its alone. Any other is dialled only if one of its processes listens there. */
  async connect({ index, number }: ProbedPort, signal: AbortSignal): Promise<Socket> {
    const told = this.toldAt(index);
    const socket =
      (told && (await this.dial(told, signal))) ||
      (number && this.listensOn("TCP", number) && (await this.dial(number, signal)));
    if (socket) return socket;
    const remedy = told
      ? ""
      : ": servers share the host's network, so list it under ports, and use the port that is told";
    throw new Error(`nothing of this server accepts connections on port ${told ?? number}${remedy}`);
  }

  connectUdp(port: ProbedPort, signal: AbortSignal): Duplex {
    const problem = `nothing of this server listens on UDP port ${this.toldAt(port.index) ?? port.number}`;
    return datagramsTo(this.udpTargets(port), problem, signal);
  }

  use(): PortUse {
    const { spec, ports } = this.context.placement;
    const allTold = ports.map(({ port }) => port);
    const wrong: number[] = [];
    let areAllBound = true;
    for (const protocol of ["UDP", "TCP"] as const) {
      const mapped = spec.ports.flatMap(({ containerPort: own, ...port }, index) =>
        port.protocol === protocol && own && !allTold.includes(own) ? { index, own, told: allTold[index] ?? 0 } : [],
      );
      const numbers = mapped.flatMap(({ own, told }) => [own, told]);
      const sockets = numbers.length > 0 ? listeningOn(protocol, numbers) : [];
      for (const { index, own, told } of mapped) {
        if (sockets.some(({ port }) => port === told)) continue;
        areAllBound = false;
        if (sockets.some((socket) => socket.port === own && this.isOwn(socket))) wrong.push(index);
      }
    }
    return { wrong, areAllBound };
  }

  private toldAt(index: number | undefined): number | undefined {
    const { spec, ports } = this.context.placement;
    return index === undefined || spec.ports[index]?.portPolicy === "None" ? undefined : ports[index]?.port;
  }

  /** A game that answers on its `containerPort` passes, so that its Ready is then refused with the right reason. */
  private *udpTargets({ index, number }: ProbedPort): Generator<Target, void> {
    const told = this.toldAt(index);
    if (told) for (const host of this.addresses()) yield { host, port: told };
    if (!number || number === told || !this.listensOn("UDP", number)) return;
    for (const host of this.addresses()) yield { host, port: number };
  }

  /** A game may have bound the host's public address alone. */
  private *addresses(): Generator<string, void> {
    const loopback = ["127.0.0.1", "::1"];
    yield* loopback;
    const { address } = this.context.host;
    if (loopback.includes(address)) return;
    if (Object.values(networkInterfaces()).some((list) => list?.some((each) => each.address === address)))
      yield address;
  }

  private listensOn(protocol: "TCP" | "UDP", port: number): boolean {
    if (!HAS_PROCESS_TABLE) return true;
    const sockets = listeningOn(protocol, [port]);
    const areOwn = sockets.every((socket) => this.known.includes(socket.inode) || this.isOwn(socket));
    if (areOwn) this.known = sockets.map(({ inode }) => inode);
    return areOwn && sockets.length > 0;
  }

  private async dial(port: number, signal: AbortSignal): Promise<Socket | undefined> {
    for (const host of this.addresses()) {
      const socket = connect({ host, port, signal }).on("error", () => {});
      if (await once(socket, "connect").catch(() => false)) return socket;
    }
    return undefined;
  }
}
