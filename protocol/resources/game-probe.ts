/** What `spec.probe` and `spec.onAllocate` mean. Apart from their schema, because keepers must not load zod. */

/** Each asks only the game, on the one port that it is given, and its answer has the count of players. */
export const QUERY_TYPES = [
  "valve",
  "minecraft",
  "minecraftbedrock",
  "quake2",
  "quake3",
  "gamespy1",
  "gamespy2",
  "gamespy3",
] as const;
export type QueryType = (typeof QUERY_TYPES)[number];

export const PROBE_CHECKS = ["query", "tcp", "udp", "httpGet", "exec", "logLine"] as const;

/** Health counts only from a probe's first success, so without this a game that hangs as it loads would stay for ever. */
export const PROBED_STARTUP_SECONDS = 600;
export const ON_ALLOCATE_SECONDS = { default: 60, max: 3600 };
/** Fits one packet on any network. */
export const PROBE_BYTES_MAX = 1400;

/** Text, or hex after `0x`, in which white space is skipped. Undefined for hex that is not whole bytes. */
export function bytesOfProbe(written: string): Uint8Array | undefined {
  if (!written.startsWith("0x")) return new TextEncoder().encode(written);
  const digits = written.slice(2).replace(/\s/g, "");
  if (digits.length % 2 !== 0 || /[^\da-f]/i.test(digits)) return undefined;
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/** The place in `ports` of the one with this name, by default the first, or -1. The halves of a TCPUDP port have one number. */
export function probedPortIndex(ports: { name: string }[], name?: string): number {
  if (!name) return ports.length > 0 ? 0 : -1;
  const exact = ports.findIndex((port) => port.name === name);
  return exact >= 0 ? exact : ports.findIndex((port) => port.name === `${name}-tcp`);
}
