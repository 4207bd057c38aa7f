import type { IncomingMessage } from "node:http";
import { StadionError } from "../../../protocol/errors.js";
import { ApiError, badRequest } from "./status.js";

export const BODY_BYTES_MAX = 1024 * 1024;
/** For all the bodies in one gateway, from the first byte of each until its request has been served. */
export const BODIES_BYTES_MAX = 64 * 1024 * 1024;
/** What an unfinished request holds beside its body, so that those which send nothing are bounded too. */
const REQUEST_BYTES = 8 * 1024;
/** A body is taken only while this many times its size is free, so large ones always leave room for smaller. */
const HEADROOM = { times: 16, bytes: 64 * 1024 };
const NOTHING = Buffer.alloc(0);

const BUDGET = `this gateway holds ${BODIES_BYTES_MAX / 1024 / 1024} MiB of requests' bodies`;
const noRoom = (): Error => new StadionError("Busy", `${BUDGET}, and has no room for this one: try again shortly`);
const tooSlow = (): Error => new StadionError("Busy", `${BUDGET}, and this one was the slowest to come: send it again`);
const cutShort = (): Error => badRequest("the request ended before its body did");

/**
 * Reads requests' bodies within one budget. When that is used up, the body that has been coming for longest is
 * dropped: were the newest refused, senders that never finish would lock everybody else out.
 */
export class Bodies {
  readonly load = { arrivingBytes: 0, wholeBytes: 0, refused: 0 };
  /** Oldest first. */
  private readonly arriving = new Map<IncomingMessage, { bytes: number; fail(error: Error): void }>();
  private readonly whole = new Map<IncomingMessage, number>();

  /** Rejects with 413 as soon as the body is known to be too large, and with `Busy` for want of room. */
  read(request: IncomingMessage, bytesMax: number = BODY_BYTES_MAX): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const tooLarge = (): Error =>
        new ApiError(413, "RequestEntityTooLarge", `the body is larger than ${bytesMax} bytes: send less`);
      const declared = Number(request.headers["content-length"]) || 0;
      if (declared > bytesMax) return reject(tooLarge());
      if (request.destroyed || request.readableEnded) return reject(cutShort());
      if (this.refuses(declared)) return reject(noRoom());

      // Chunks are copied: a tiny one costs far more than its bytes, and in HTTP/2 it keeps all that came with it.
      let [buffer, length] = [NOTHING, 0];
      const take = (): Buffer => {
        const body = buffer.subarray(0, length);
        buffer = NOTHING;
        this.forget(request);
        return body;
      };
      const fail = (error: Error): void => {
        take();
        reject(error);
      };
      this.arriving.set(request, { bytes: 0, fail });
      this.grow(request, REQUEST_BYTES);

      request.on("data", (chunk: Buffer) => {
        if (!this.arriving.has(request)) return;
        const needed = length + chunk.length;
        if (needed > bytesMax) return fail(tooLarge());
        if (needed > buffer.length) {
          const size = Math.max(needed, Math.min(2 * buffer.length, declared || bytesMax));
          if (!this.grow(request, size - buffer.length)) return;
          const larger = Buffer.allocUnsafe(size);
          buffer.copy(larger, 0, 0, length);
          buffer = larger;
        }
        length += chunk.copy(buffer, length);
      });
      request.on("end", () => {
        if (!this.arriving.has(request)) return;
        const size = buffer.length;
        const body = take();
        if (this.hold(request, size)) resolve(body);
        else reject(noRoom());
      });
      request.on("error", () => fail(cutShort()));
    });
  }

  /** Counts a compressed body at its real size. Throws `Busy` for want of room. */
  inflated(request: IncomingMessage, bytes: number): void {
    this.release(request);
    if (!this.hold(request, bytes)) throw noRoom();
  }

  /** For when the request has been served, which may be long after its caller has hung up. */
  release(request: IncomingMessage): void {
    this.load.wholeBytes -= this.whole.get(request) ?? 0;
    this.whole.delete(request);
  }

  private refuses(bytes: number): boolean {
    const hasRoom = HEADROOM.times * bytes + HEADROOM.bytes <= BODIES_BYTES_MAX - this.load.wholeBytes;
    if (!hasRoom) this.load.refused++;
    return !hasRoom;
  }

  private hold(request: IncomingMessage, bytes: number): boolean {
    if (this.refuses(bytes)) return false;
    this.whole.set(request, bytes);
    this.load.wholeBytes += bytes;
    this.makeRoom();
    return true;
  }

  /** False if it is this body that had to go. */
  private grow(request: IncomingMessage, bytes: number): boolean {
    const body = this.arriving.get(request);
    if (!body) return false;
    body.bytes += bytes;
    this.load.arrivingBytes += bytes;
    this.makeRoom();
    return this.arriving.has(request);
  }

  private makeRoom(): void {
    const { load } = this;
    while (load.arrivingBytes + load.wholeBytes > BODIES_BYTES_MAX) {
      const [oldest] = this.arriving.values();
      if (!oldest) return;
      load.refused++;
      oldest.fail(tooSlow());
    }
  }

  private forget(request: IncomingMessage): void {
    this.load.arrivingBytes -= this.arriving.get(request)?.bytes ?? 0;
    this.arriving.delete(request);
  }
}
