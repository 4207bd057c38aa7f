/** Games share the host's network, so a port alone does not say whose program answers there. */
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import type { ProbedPort } from "../../../../protocol/resources/probe-targets.js";
import type { PodContext, PortUse } from "../launcher.js";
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
    const { spec, ports } = this.context.placement;
    const told = index === undefined || spec.ports[index]?.portPolicy === "None" ? undefined : ports[index]?.port;
    const socket =
      (told && (await this.dial(told, signal))) ||
      (number && this.listensOn(number) && (await this.dial(number, signal)));
    if (socket) return socket;
    const remedy = told
      ? ""
      : ": servers share the host's network, so list it under ports, and use the port that is told";
    throw new Error(`nothing of this server accepts connections on port ${told ?? number}${remedy}`);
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

  private listensOn(port: number): boolean {
    if (!HAS_PROCESS_TABLE) return true;
    const sockets = listeningOn("TCP", [port]);
    const areOwn = sockets.every((socket) => this.known.includes(socket.inode) || this.isOwn(socket));
    if (areOwn) this.known = sockets.map(({ inode }) => inode);
    return areOwn && sockets.length > 0;
  }

  /** A game may have bound the host's public address alone. */
  private async dial(port: number, signal: AbortSignal): Promise<Socket | undefined> {
    const attempt = async (host: string): Promise<Socket | undefined> => {
      const socket = connect({ host, port, signal }).on("error", () => {});
      return once(socket, "connect").then(
        () => socket,
        () => undefined,
      );
    };
    const { address } = this.context.host;
    const isLocal = (): boolean =>
      Object.values(networkInterfaces()).some((list) => list?.some((each) => each.address === address));
    return (await attempt("127.0.0.1")) ?? (await attempt("::1")) ?? (isLocal() ? attempt(address) : undefined);
  }
}
