/** The time between a server's stop and its kill. It is stored, so that it outlasts a keeper. */
import { DEFAULT_GRACE_SECONDS } from "../../../protocol/resources/game-server-defaults.js";
import type { GameOrigin, GameState } from "./game-store.js";
import { monotonicMs } from "./timers.js";

export function graceLeftMs({ killAt = Infinity, killAtMonotonic }: GameState): number {
  return killAtMonotonic === undefined ? killAt - Date.now() : killAtMonotonic - monotonicMs();
}

/** Returns what is left of it. A later call can only shorten it. */
export function beginGrace(state: GameState, { placement }: GameOrigin, seconds?: number): number {
  const { terminationGracePeriodSeconds = DEFAULT_GRACE_SECONDS } = placement.spec.template.spec;
  const graceMs = Math.min((seconds ?? terminationGracePeriodSeconds) * 1000, graceLeftMs(state));
  Object.assign(state, { killAt: Date.now() + graceMs, killAtMonotonic: monotonicMs() + graceMs });
  return graceMs;
}
