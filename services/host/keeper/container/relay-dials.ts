/**
 * The keeper may have no route into a server's network, as under rootless Podman. So the relay keeps one spare
 * connection to the keeper. Given a port as two bytes, it dials that, answers with one byte, and passes on the rest.
 * A third byte asks for UDP.
 */
import { once } from "node:events";
import type { Socket } from "node:net";
import { addAbortSignal, Duplex } from "node:stream";
import { CannotCheck } from "../probes/probing.js";

/** The relay opens the next spare at once. This is only for the moment between. */
const SPARE_WAIT_MS = 500;
const UDP = 1;

export class RelayDials {
  private spare?: Socket;
  private readonly waiting = new Set<(socket: Socket) => void>();

  readonly accept = (socket: Socket): void => {
    socket.on("error", () => {});
    const [first] = this.waiting;
    if (first) return first(socket);
    this.close();
    this.spare = socket;
  };

  async connectUdp(port: number, signal: AbortSignal): Promise<Duplex> {
    const socket = await this.connect(port, signal, [UDP]);
    const link = new Duplex({
      objectMode: true,
      read: () => void socket.resume(),
      write(data: Uint8Array, _encoding, done) {
        socket.write(Buffer.concat([Buffer.from([data.length >> 8, data.length]), data]));
        done();
      },
    });
    let unread = Buffer.alloc(0);
    socket.on("data", (data: Buffer) => {
      unread = Buffer.concat([unread, data]);
      while (unread.length >= 2 && unread.length >= 2 + unread.readUInt16BE()) {
        const end = 2 + unread.readUInt16BE();
        if (!link.push(unread.subarray(2, end))) socket.pause();
        unread = unread.subarray(end);
      }
    });
    socket.on("close", () => link.destroy(new Error(`nothing of this server listens on UDP port ${port}`)));
    return addAbortSignal(
      signal,
      link.on("error", () => {}),
    );
  }

  async connect(port: number, signal: AbortSignal, kind: number[] = []): Promise<Socket> {
    const socket = await this.take();
    if (signal.aborted) socket.destroy();
    signal.addEventListener("abort", () => socket.destroy());
    socket.write(Buffer.from([port >> 8, port & 0xff, ...kind]));
    await once(socket, "readable", { signal });
    const answer = (socket.read(1) as Buffer | null)?.[0];
    if (answer === 1) return socket;
    socket.destroy();
    if (answer === undefined) throw new CannotCheck("the server's relay hung up");
    throw new Error(`nothing of this server accepts connections on port ${port}`);
  }

  close(): void {
    this.spare?.destroy();
  }

  private take(): Promise<Socket> {
    const { spare } = this;
    this.spare = undefined;
    if (spare && !spare.destroyed) return Promise.resolve(spare);
    return new Promise((resolve, reject) => {
      const settle = (socket?: Socket): void => {
        clearTimeout(timer);
        this.waiting.delete(settle);
        if (socket) resolve(socket);
        else reject(new CannotCheck("the server's relay did not answer"));
      };
      const timer = setTimeout(settle, SPARE_WAIT_MS);
      this.waiting.add(settle);
    });
  }
}
