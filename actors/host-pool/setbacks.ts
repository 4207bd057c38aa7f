/** A provider that refuses, or machines that never join, must not be paid for at full speed. */
import { backOffMs } from "../../protocol/back-off.js";
import type { MachineAsked } from "../../protocol/messages/index.js";
import type { HostPoolData, Machine, Setback } from "../../protocol/records/index.js";
import type { Env } from "../env.js";
import { atStage, isExpected, type Observation } from "./machines.js";

const BACK_OFF = { firstMs: 15_000, maxMs: 10 * 60_000 };

/** Machines that were asked for together count as one round. */
export function afterFailure(
  setback: Setback | undefined,
  { askedAt = 0 }: Machine,
  failure: Pick<Setback, "cause" | "message">,
  now: number,
): Setback {
  if (setback && askedAt < setback.since) return setback;
  const rounds = (setback?.rounds ?? 0) + 1;
  return { ...failure, rounds, since: now, retryAt: now + backOffMs(BACK_OFF, rounds - 1) };
}

/** After a refusal, only a machine that was asked for since then shows that the trouble is over. */
export function setbackAfter(
  setback: Setback | undefined,
  { arrivals, disappointment }: Observation,
  now: number,
): Setback | undefined {
  if (arrivals.some(({ askedAt = 0 }) => setback?.cause !== "refused" || askedAt > setback.since)) return undefined;
  if (!disappointment) return setback;
  const { machine, cause, what } = disappointment;
  return afterFailure(setback, machine, { cause, message: `the machine ${machine.name} ${what}` }, now);
}

/** After two bad rounds, one machine at a time finds out whether the trouble is over. */
export function purchasesAllowed(setback: Setback | undefined, machines: Machine[], now: number): number {
  if (!setback) return Infinity;
  if (now < setback.retryAt) return 0;
  return setback.rounds < 2 ? Infinity : Number(!machines.some(isExpected));
}

export function noteAnswer(
  pool: HostPoolData,
  { machine: name, ask, result }: MachineAsked,
  env: Env,
): Partial<HostPoolData> {
  const { now } = env;
  const { machines, setback } = pool;
  const machine = machines.find((each) => each.name === name && each.stage === "Requested" && each.asks === ask);
  if (!machine) return {};
  if (result.outcome === "accepted") {
    const isOver = setback?.cause === "refused" && (machine.askedAt ?? 0) > setback.since;
    return isOver ? { setback: undefined } : {};
  }
  const isRefused = result.outcome === "refused";
  const message = `the provider ${isRefused ? "refused a machine" : "did not confirm a machine"}: ${result.problem}`;
  // An earlier request may have made it, so only a first refusal lets go of the name.
  const after: Machine =
    isRefused && ask === 1 ? { ...atStage(machine, "Returning", now, message), asks: 0 } : { ...machine, message };
  return {
    round: after.stage === machine.stage ? pool.round : env.nextNumber(pool.round),
    machines: machines.map((each) => (each === machine ? after : each)),
    setback: afterFailure(setback, machine, { cause: "refused", message }, now),
  };
}
