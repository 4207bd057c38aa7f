/** What keeps a ping service, which answers anybody, from being turned against a third party or its own host. */
import { crc32 } from "node:zlib";

export const PINGS_PER_SOURCE = 20;
export const PINGS_IN_ALL = 5000;
export const REPEATS_MAX = 50;
const FINGERPRINTS_MAX = 50_000;
const WINDOW_MS = 1000;
const GROUPS = 8;

/** An IPv6 subscriber has a whole /64 to send from. */
export function sourceOf(address: string): string {
  if (address.includes(".")) return address.replace(/^::ffff:/, "");
  const [head = [], tail = []] = address.split("::").map((half) => half.split(":").filter(Boolean));
  const zeros = Array<string>(Math.max(0, GROUPS - head.length - tail.length)).fill("0");
  return [...head, ...zeros, ...tail].slice(0, GROUPS / 2).join(":");
}

/** Counts each second's pings. Only a source that was answered is remembered, so the total bounds the memory too. */
export class RateLimit {
  readonly counts = new Map<string, number>();
  private total = 0;
  private windowEndsAt = -Infinity;

  admits(address: string, now: number): boolean {
    if (now >= this.windowEndsAt) {
      this.counts.clear();
      [this.total, this.windowEndsAt] = [0, now + WINDOW_MS];
    }
    if (this.total >= PINGS_IN_ALL) return false;
    const source = sourceOf(address);
    const count = this.counts.get(source) ?? 0;
    if (count >= PINGS_PER_SOURCE) return false;
    this.counts.set(source, count + 1);
    this.total++;
    return true;
  }
}

/**
 * One datagram with a forged sender would bounce between two echoes for ever, and across an ocean it would stay under
 * any rate limit. Leaving one of its repeats unanswered ends it.
 */
export class LoopBreaker {
  private readonly repeats = new Map<number, number>();

  admits(address: string, port: number, payload: Uint8Array): boolean {
    if (this.repeats.size >= FINGERPRINTS_MAX) this.repeats.clear();
    const fingerprint = crc32(payload, crc32(`${address} ${port}`));
    const count = ((this.repeats.get(fingerprint) ?? 0) + 1) % (REPEATS_MAX + 1);
    this.repeats.set(fingerprint, count);
    return count > 0;
  }
}
