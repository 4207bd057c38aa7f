/** What each button of a release sends, and what it says that this will do. */
import { RELEASE_REQUESTS, type FleetView, type ReleaseAction } from "../../../protocol/console.js";
import { releaseSeenIn, type RevisionSummary } from "../../../protocol/revisions.js";
import { withShortDigest } from "./format.js";

/** An action as it was when its button was pressed. The page goes on changing behind the dialog, and this does not. */
export interface Order {
  body: object;
  effect: string;
  asksFirst?: boolean;
  /** For an undo, the revisions that it can return to. */
  choices?: RevisionSummary[];
}

/** Differs whenever the release has moved. */
export function gateOf({ status, paused }: FleetView): string {
  return JSON.stringify(releaseSeenIn(status, paused));
}

function nameOf(summary: RevisionSummary | undefined): string {
  return `revision ${summary?.revision}${summary?.images.length ? ` (${summary.images.map(withShortDigest).join(", ")})` : ""}`;
}

function runningAnalyses({ revisions }: FleetView): RevisionSummary["analyses"] {
  return revisions.at(-1)?.analyses.filter(({ verdict }) => verdict === "Pending" || verdict === "Running") ?? [];
}

function cancelling(runs: RevisionSummary["analyses"]): string {
  return runs.map(({ name }) => `The running analysis ${name} is cancelled, and gives no verdict. `).join("");
}

/** Passing a gate that waits for this very button needs no question. Cutting a check short does. */
function promotionOf(fleet: FleetView): Omit<Order, "body"> {
  const { state, status, paused, steps = [], revisions } = fleet;
  const current = nameOf(revisions.at(-1));
  if (state === "Inconclusive") {
    const effect = `An analysis of ${current} could not decide. The release goes on all the same: it passes over a step's analysis, and starts any other again.`;
    return { effect, asksFirst: true };
  }
  if (state === "AwaitingPromotion") return { effect: `New matches go to ${current}, once its pool is full.` };
  const isAtPause = Boolean(status.pauseConditions?.length);
  if (state !== "Stepping" || (paused && !isAtPause)) return { effect: `The release of ${current} is resumed.` };
  const number = (status.currentStepIndex ?? 0) + 1;
  const isLast = number === steps.length;
  const cancelled = runningAnalyses(fleet).filter(({ purpose }) => isLast || purpose === "step");
  const step = `Step ${number} of ${steps.length} ${isAtPause ? "ends" : "is skipped before it is done"}`;
  const effect = `${cancelling(cancelled)}${step}, and ${current} goes on to ${isLast ? "take all new matches" : "the next"}.`;
  return { effect, asksFirst: !isAtPause || cancelled.length > 0 };
}

export function orderOf(action: ReleaseAction, fleet: FleetView): Order {
  const { status, paused, revisions } = fleet;
  const [current, stable] = [nameOf(revisions.at(-1)), nameOf(revisions.find(({ stable }) => stable))];
  const atGate = { ...RELEASE_REQUESTS[action], expect: releaseSeenIn(status, paused) };
  // Stopping and going back must work however far the release has moved meanwhile.
  const brake = { ...RELEASE_REQUESTS[action], expect: { revision: status.currentRevision } };
  switch (action) {
    case "promote":
      return { body: atGate, ...promotionOf(fleet) };
    case "promoteFull": {
      const effect = `${cancelling(runningAnalyses(fleet))}Every remaining pause and analysis is skipped, and ${current} takes all new matches.`;
      return { body: atGate, effect, asksFirst: true };
    }
    case "pause":
      return { body: brake, effect: "No release moves on until it is resumed. Scaling and running analyses go on." };
    case "resume":
      return { body: atGate, effect: "Releases move on again. No gate is passed." };
    case "retry":
      return {
        body: atGate,
        effect: `The aborted release of ${current} starts over, from its first gate.`,
        asksFirst: true,
      };
    case "abort": {
      const effect = `The release of ${current} is given up, and new matches go to ${stable}. Matches in play go on.`;
      return { body: brake, effect, asksFirst: true };
    }
    case "undo": {
      const effect = `The revision that you choose is released again, in place of ${current}. Matches in play go on.`;
      const choices = revisions.filter(({ revision }) => fleet.undoChoices.includes(revision)).reverse();
      return { body: brake, effect, asksFirst: true, choices };
    }
  }
}
