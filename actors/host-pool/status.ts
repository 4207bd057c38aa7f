/** How a pool stands, in words, and its events. */
import type { HostPoolData, Machine } from "../../protocol/records/index.js";
import { formatDuration, type MachineStage } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import { announce, warn, type Effect, type Effects } from "../effects.js";
import { isExpected } from "./machines.js";
import { mayExist, type PoolPlan } from "./plan.js";

export type Outlook = "deleting" | "backingOff" | "atMaximum" | "growing" | "shrinking" | "delaying" | "steady";

const LEAVING: MachineStage[] = ["Emptying", "Retiring", "Returning"];
const isLeaving = ({ stage }: Machine): boolean => LEAVING.includes(stage);

export function outlookOf({ meta, spec }: HostPoolData, { machines, setback, survey, target }: PoolPlan): Outlook {
  const { hosts, usable } = survey.demand;
  if (meta.deletedAt !== undefined) return "deleting";
  if (setback) return "backingOff";
  const isFull = usable.length < target && machines.filter(mayExist).length >= spec.maxHosts;
  if (machines.some(isExpected)) return "growing";
  if (hosts > spec.maxHosts || isFull) return "atMaximum";
  if (usable.length < target) return "growing";
  if (machines.some(isLeaving)) return "shrinking";
  return target > Math.max(hosts, spec.minHosts) ? "delaying" : "steady";
}

function messageOf(pool: HostPoolData, plan: PoolPlan): string {
  const { spec } = pool;
  const { machines, setback, recent, target } = plan;
  const { hosts, waiting } = plan.survey.demand;
  const waits = waiting > 0 ? `, and ${counted(waiting, "server waits", "servers wait")} for room` : "";
  const leaving = counted(machines.filter(isLeaving).length, "machine is", "machines are");
  switch (outlookOf(pool, plan)) {
    case "deleting":
      return `it is being deleted, and ${counted(machines.length, "machine has", "machines have")} yet to be given back`;
    case "backingOff": {
      const { message, retryAt = 0 } = setback ?? {};
      const tries = machines.filter((machine) => isExpected(machine) && (machine.askedAt ?? 0) >= retryAt).length;
      return tries > 0
        ? `${message}; it is trying again with ${counted(tries, "machine")}${waits}`
        : `${message}; it asks for no other before ${new Date(retryAt).toISOString()}${waits}`;
    }
    case "atMaximum":
      return `more room is needed than its maxHosts of ${spec.maxHosts} allows${waits}`;
    case "growing":
      return `${counted(machines.filter(isExpected).length, "machine is", "machines are")} on the way${waits}`;
    case "shrinking":
      return `${counted(target, "host")} will do, so ${leaving} on the way back`;
    case "delaying": {
      const delay = `the scale-down delay of ${formatDuration(spec.scaleDownDelaySeconds * 1000)}`;
      return `${hosts} would do, but ${delay} keeps ${counted(target, "host")} until ${new Date(recent?.peaks[0]?.until ?? 0).toISOString()}`;
    }
    case "steady":
      return hosts < spec.minHosts
        ? `minHosts keeps ${counted(target, "host")}`
        : `its fleets need ${counted(target, "host")} of it`;
  }
}

export function statusOf(pool: HostPoolData, plan: PoolPlan): HostPoolData["status"] {
  const { hosts, removalProblem } = plan.survey;
  const unheard = plan.machines.filter(
    ({ name, doubtedSince }) => doubtedSince !== undefined && hosts[name]?.state !== "Ready",
  );
  const messages = [
    messageOf(pool, plan),
    unheard.length > 0 && `it keeps ${counted(unheard.length, "machine")} that it has not heard from`,
    removalProblem && `the provider did not take a machine back: ${removalProblem}`,
  ];
  return {
    message: messages.filter(Boolean).join("; "),
    desiredHosts: plan.target,
    readyHosts: Object.values(hosts).filter(({ state, use }) => state === "Ready" && use === "open").length,
  };
}

function eventOf(before: Machine | undefined, { name, stage, message, doubtedSince }: Machine): Effect | undefined {
  if (before?.stage === stage) return undefined;
  if (!before && doubtedSince !== undefined)
    return warn("UnknownMachine", `The provider lists ${name}, which the pool did not ask for`);
  switch (stage) {
    case "Requested":
      return announce("MachineRequested", `Asked for the machine ${name}`);
    case "Running":
      return before?.stage === "Emptying"
        ? announce("HostReopened", `${name} is needed again`)
        : announce("HostJoined", `${name} has joined`);
    case "Emptying":
      return announce("HostEmptying", `${name} is not needed, and starts no more servers`);
    case "Returning":
      return (before?.stage === "Retiring" ? announce : warn)("MachineGivenBack", `Giving ${name} back: ${message}`);
    default:
      return undefined;
  }
}

export function* announceStages({ machines: before }: HostPoolData, after: Machine[]): Effects {
  const known = new Map(before.map((machine) => [machine.name, machine]));
  for (const machine of after) {
    const event = eventOf(known.get(machine.name), machine);
    if (event) yield event;
  }
}
