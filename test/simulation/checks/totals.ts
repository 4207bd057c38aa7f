import type { World } from "../../support/world.js";
import { ensure } from "../promises.js";
import { watch } from "./watch.js";

/** A crash may hide a match that began and ended in its last moment, so the total has only an upper bound. */
export function checkAllocationTotals(world: World): void {
  const begun = new Map<string | undefined, number>();
  let endedIn: string[] = [];
  world.journal.listeners.push(({ changes }) => {
    endedIn = changes.filter(({ kind }) => kind === "MatchCounts").map(({ name }) => name);
  });
  watch(world, "GameServer", (is, was) => {
    // A free server may begin a match, end it and go, all in one batch.
    if (!is && was!.state !== "Allocated" && endedIn.includes(was!.pool!))
      begun.set(was!.pool, (begun.get(was!.pool) ?? 0) + 1);
    if (!is) return;
    const { match, lastMatchId: ended, allocations } = is.data;
    const isNew = is.state === "Allocated" && (was?.state !== "Allocated" || match?.id !== was.data.match?.id);
    // One batch may hold whole matches, and shows only the last of them.
    const hasUnseen = ended !== undefined && ended !== was?.data.lastMatchId && ended !== was?.data.match?.id;
    const unseen = hasUnseen ? Math.max(1, allocations - (was?.data.allocations ?? 0)) : 0;
    begun.set(is.pool, (begun.get(is.pool) ?? 0) + Number(isNew) + unseen);
  });
  watch(world, "Fleet", (is) => {
    const [shown = 0, real = 0] = [is?.data.status.allocations, begun.get(is?.name)];
    ensure(shown <= real, "matches-count-once", `${is?.name} shows ${shown} allocations after ${real} matches`);
  });
}
