import type { SetStatus } from "../../../protocol/messages/index.js";
import type { ServerRecord } from "../../game-server/states.js";

/** The stamps tell it from the undoing of a match's end. */
function beginsMatch(from: ServerRecord, to: ServerRecord): boolean {
  if (from.state === "Allocated" || to.state !== "Allocated") return false;
  return (
    to.data.allocations > from.data.allocations || (to.data.lastAllocatedAt ?? 0) > (from.data.lastAllocatedAt ?? 0)
  );
}

/**
 * How often a set's servers have become Allocated. The set stores the total at each review, and nothing is written for
 * one grant. A load makes up for the grants since the last review, by the matches that it finds beyond those counted.
 */
export class MatchTally {
  private stored = 0;
  private runningWhenStored = 0;
  private runningAtLoad = 0;
  private sinceLoad = 0;
  private isLoading = true;

  get total(): number {
    return this.stored + Math.max(0, this.runningAtLoad - this.runningWhenStored) + this.sinceLoad;
  }

  load({ matchesBegun = 0, allocatedReplicas, lost }: SetStatus): void {
    [this.stored, this.runningWhenStored] = [matchesBegun, allocatedReplicas + lost];
  }

  replace(before: ServerRecord | undefined, after: ServerRecord | undefined): void {
    if (!before) {
      if (this.isLoading && after?.state === "Allocated") this.runningAtLoad++;
      return;
    }
    this.isLoading = false;
    if (after && beginsMatch(before, after)) this.sinceLoad++;
    else if (after && beginsMatch(after, before)) this.sinceLoad--;
  }
}
