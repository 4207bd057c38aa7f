/** Decides, from one survey, which machines a pool asks for, empties and opens again. */
import type { PoolDemand, PoolSurvey } from "../../protocol/messages/index.js";
import type { HostPoolData, Machine } from "../../protocol/records/index.js";
import type { Env } from "../env.js";
import { rememberSize } from "../fleet-autoscaler/scale-down-delay.js";
import { atStage, contradictionIn, isComing, isExpected, LIST_LAG_MS, modelOf, observeMachines } from "./machines.js";
import { purchasesAllowed, setbackAfter } from "./setbacks.js";

/** More follow in the next round. */
const CREATES_MAX = 50;

export interface PoolPlan extends Pick<HostPoolData, "machines" | "recent" | "setback"> {
  survey: PoolSurvey;
  /** Why nothing is done. */
  doubt?: string;
  /** The hosts to have. A larger number that was wanted lately still counts. */
  target: number;
  create: string[];
  /** A stage has changed, so the next survey must know of it. */
  isNewRound: boolean;
}

const stagesOf = (machines: Machine[]): string => machines.map(({ name, stage }) => `${name} ${stage}`).join();

function sizeOf(
  { meta, spec, recent: before }: HostPoolData,
  { demand }: PoolSurvey,
  now: number,
): Pick<PoolPlan, "target" | "recent"> {
  if (meta.deletedAt !== undefined) return { target: 0 };
  const recent = rememberSize(before, Math.min(demand.hosts, spec.maxHosts), spec.scaleDownDelaySeconds * 1000, now);
  // The delay keeps hosts, and buys none.
  const [peak] = recent.peaks.filter(({ until }) => until > now);
  const kept = Math.min(peak?.replicas ?? 0, demand.usable.length);
  return { recent, target: Math.min(spec.maxHosts, Math.max(spec.minHosts, recent.wanted, kept)) };
}

/** A machine past the target is emptied, or given back at once if it has no host. One within it is opened again. */
function resized(machine: Machine, { usable, unfit }: PoolDemand, target: number, now: number): Machine {
  const rank = unfit.includes(machine.name) ? Infinity : usable.indexOf(machine.name);
  if (rank < 0 || machine.doubtedSince !== undefined) return machine;
  if (rank < target) return machine.stage === "Emptying" ? atStage(machine, "Running", now) : machine;
  if (isComing(machine)) return atStage(machine, "Returning", now, "it is no longer needed");
  return atStage(machine, "Emptying", now, "it starts no more servers, and goes once its matches are over");
}

function newMachines(pool: HostPoolData, machines: Machine[], count: number, env: Env): Machine[] {
  const names = new Set(machines.map(({ name }) => name));
  const made: Machine[] = [];
  while (made.length < count) {
    const name = `${env.self.name}-${env.newSuffix()}`;
    if (!names.has(name)) made.push({ name, stage: "Requested", since: env.now, model: modelOf(pool.spec), asks: 0 });
    names.add(name);
  }
  return made;
}

/** Whatever may cost money counts towards maxHosts. */
export const mayExist = ({ stage, asks, wasListed, unlistedSince }: Machine): boolean =>
  stage !== "Returning" || (wasListed ? unlistedSince === undefined : asks > 0);

export function planPool(pool: HostPoolData, survey: PoolSurvey, env: Env): PoolPlan {
  const { now } = env;
  const observation = observeMachines(pool, survey, now);
  const observed = observation.machines;
  const unchanged = {
    survey,
    recent: pool.recent,
    setback: pool.setback,
    target: pool.status.desiredHosts,
    create: [],
  };
  const doubt = contradictionIn(observed, survey, now);
  if (doubt) return { ...unchanged, machines: pool.machines, doubt, isNewRound: false };
  const setback = setbackAfter(pool.setback, observation, now);
  // The demand was worked out for the stages as they were.
  if (stagesOf(observed) !== stagesOf(pool.machines))
    return { ...unchanged, machines: observed, setback, isNewRound: true };

  const { target, recent } = sizeOf(pool, survey, now);
  const { usable } = survey.demand;
  const kept = observed.map((machine) => resized(machine, survey.demand, target, now));
  const limits = [target - usable.length, pool.spec.maxHosts - kept.filter(mayExist).length, CREATES_MAX];
  const all = [...kept, ...newMachines(pool, kept, Math.min(...limits, purchasesAllowed(setback, kept, now)), env)];
  // A request is repeated, under the same name, only once the list must have shown its machine.
  const isDue = ({ stage, askedAt = -Infinity }: Machine): boolean =>
    stage === "Requested" && now >= askedAt + LIST_LAG_MS;
  const machines = all.map((machine) =>
    isDue(machine) ? { ...machine, asks: machine.asks + 1, askedAt: now } : machine,
  );
  const create = all.filter(isDue).map(({ name }) => name);
  const isNewRound = create.length > 0 || stagesOf(machines) !== stagesOf(pool.machines);
  // With nothing left to buy, an old setback would only slow the next rush.
  const isSpent = setback !== undefined && target <= usable.length && !machines.some(isExpected);
  return { survey, machines, recent, setback: isSpent ? undefined : setback, target, create, isNewRound };
}
