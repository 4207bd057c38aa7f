import type { GameServerSetSpec } from "../../protocol/resources/index.js";
import type { ServerRecord } from "../game-server/states.js";
import type { PoolInventory } from "../pool/inventory/pool-inventory.js";
import { byName, byPriorities, type Selection } from "../pool/inventory/selection.js";

/**
 * The servers in the order in which a set gives them up: by its priorities, then from the emptiest host if Packed and
 * from the fullest if Distributed. The selection must be ordered by the same priorities.
 */
export function* inRemovalOrder(
  selection: Selection,
  { priorities, scheduling }: GameServerSetSpec,
  inventory: PoolInventory,
): Generator<ServerRecord> {
  const priority = byPriorities(priorities);
  const emptiestFirst = scheduling === "Packed" ? 1 : -1;
  const hosts = [...selection.byHost].map(([host, servers]) => {
    const rest = servers.keys();
    return { rest, head: rest.next().value as ServerRecord | undefined, load: inventory.loads.on(host).live };
  });
  for (;;) {
    let best: (typeof hosts)[number] | undefined;
    for (const host of hosts) {
      if (!host.head) continue;
      const order = !best?.head
        ? -1
        : priority(host.head, best.head) || emptiestFirst * (host.load - best.load) || byName(host.head, best.head);
      if (order < 0) best = host;
    }
    if (!best?.head) return;
    yield best.head;
    best.head = best.rest.next().value as ServerRecord | undefined;
    best.load--;
  }
}
