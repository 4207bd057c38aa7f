import type { GameServerSetSpec, Labels, MetadataPatch } from "../../protocol/resources/index.js";
import { getOwn } from "../../protocol/resources/index.js";
import { annotationsOf, labelsOf } from "../../protocol/views/game-server.js";
import { groupOf } from "../game-server/states.js";
import type { Selection } from "../pool/inventory/selection.js";
import type { SetInventory } from "../pool/inventory/set-inventory.js";
import { selectMatching } from "../pool/matching.js";
import { DEFAULT_ALLOCATION_SPEC, type AllocationSelector } from "../../protocol/resources/index.js";

const ANY_READY = DEFAULT_ALLOCATION_SPEC.selectors[0] as AllocationSelector;

export function readyServers(set: SetInventory, { priorities }: GameServerSetSpec): Selection {
  return selectMatching(set, ANY_READY, { priorities });
}

/** Free servers that a restart has yet to replace: those that are Ready, or those that are not. */
export function staleServers(set: SetInventory, restartBefore: number, which: "ready" | "starting"): Selection {
  const groups = which === "ready" ? (["ready"] as const) : (["unplaced", "starting"] as const);
  return set.select({
    key: `stale ${which} ${restartBefore}`,
    source: () => set.all([...groups]),
    passes: (server) => server.data.meta.createdAt < restartBefore && groups.some((group) => group === groupOf(server)),
  });
}

const hasAll = (values: Labels, wanted: Labels = {}): boolean =>
  Object.entries(wanted).every(([key, value]) => getOwn(values, key) === value);

/** Allocated servers that do not carry all of the overflow's labels and annotations. */
export function unmarkedServers(set: SetInventory, marks: MetadataPatch, { priorities }: GameServerSetSpec): Selection {
  return set.select({
    key: `unmarked ${JSON.stringify([marks, priorities])}`,
    priorities,
    source: () => set.groups.allocated,
    passes: (server) =>
      groupOf(server) === "allocated" &&
      !(
        hasAll(labelsOf(server, set.record), marks.labels) &&
        hasAll(annotationsOf(server, set.record), marks.annotations)
      ),
  });
}
