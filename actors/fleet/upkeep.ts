/** The two halves of every turn that do not depend on the chart's state. */
import type { FleetData } from "../../protocol/records/index.js";
import type { Turn } from "../turn.js";
import { dropLapsedFollowers, tellFollowers } from "./followers.js";
import { isClosing } from "./plan.js";
import { answerAwaited, sendPlan } from "./pool-link.js";
import { directRuns } from "./runs.js";
import { statusOf } from "./status.js";
import {
  advanceRestart,
  endDelays,
  nextWake,
  noteFirstFill,
  shrinkAbortedSet,
  trimHistory,
  watchProgress,
} from "./timers.js";

type Chore = (data: FleetData, turn: Turn) => FleetData;

/** Those that need up-to-date counts come before those that change the plan. */
const CHORES: Chore[] = [noteFirstFill, advanceRestart, shrinkAbortedSet, trimHistory, endDelays, watchProgress];

export function keepUp(data: FleetData, turn: Turn): FleetData {
  const chores = isClosing(data) ? [] : CHORES;
  return dropLapsedFollowers(
    chores.reduce((next, chore) => chore(next, turn), data),
    turn,
  );
}

/** Tells everybody concerned where the turn has left the Fleet. */
export function publish(data: FleetData, turn: Turn, followersAsked: boolean): FleetData {
  const sent = answerAwaited(sendPlan(directRuns(data, turn), turn), turn);
  const status = statusOf(sent, turn.now);
  if (status.message !== data.status.message)
    turn.explain(status.message ?? `revision ${status.currentRevision} is stable`);
  const told = tellFollowers({ ...sent, status }, turn, followersAsked);
  return { ...told, wakeAt: nextWake(told, turn.now) };
}
