import { poolAddress } from "../../protocol/addresses.js";
import { send, type Effect } from "../effects.js";
import type { Env } from "../env.js";

/** A set or server without a fleet makes its namespace's pool, if there is none yet. */
export function openPool({ self }: Env): Effect {
  return send(poolAddress(self.namespace, self.pool), { type: "pool.open" });
}
