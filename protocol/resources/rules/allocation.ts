import type { z } from "zod";
import type {
  AllocationSelector,
  AllocationSpec,
  CounterSelector,
  GameServerAllocation,
  gameServerAllocationSchema,
  writtenAllocationSpecSchema,
} from "../allocation.js";
import { nameError } from "../labels.js";
import type { Field } from "../problems.js";
import { checkLabelSelector, checkPriorities, checkServerMetadata, type RuleContext } from "./common.js";

function checkRanges(ranges: CounterSelector, at: Field): void {
  for (const measure of ["Count", "Available"] as const) {
    const [minKey, maxKey] = [`min${measure}`, `max${measure}`] as const;
    const { [minKey]: min = 0, [maxKey]: max = 0 } = ranges;
    if (max !== 0 && max < min)
      at.child(maxKey).invalid(max, `must be 0 (no limit), or at least ${minKey}`, `raise it to ${min} or more`);
  }
}

function checkSelector(selector: AllocationSelector, at: Field): void {
  checkLabelSelector(selector, at);
  const problem = selector.gameServerName === undefined ? undefined : nameError(selector.gameServerName);
  if (problem)
    at.child("gameServerName").invalid(
      selector.gameServerName,
      problem,
      "give the gameServerName of an earlier answer",
    );
  for (const part of ["counters", "lists"] as const) {
    for (const [key, ranges] of Object.entries(selector[part] ?? {})) checkRanges(ranges, at.child(part).entry(key));
  }
  if (selector.players) checkRanges(selector.players, at.child("players"));
}

export function admitAllocationSpec(written: z.infer<typeof writtenAllocationSpecSchema>, at: Field): AllocationSpec {
  const { selectors = [], preferred = [], required, multiClusterSetting, ...spec } = written;
  selectors.forEach((selector, index) => checkSelector(selector, at.child("selectors", index)));
  preferred.forEach((selector, index) => checkSelector(selector, at.child("preferred", index)));
  if (required) checkSelector(required, at.child("required"));
  if (multiClusterSetting?.enabled)
    checkLabelSelector(multiClusterSetting.policySelector ?? {}, at.child("multiClusterSetting", "policySelector"));
  checkPriorities(spec.priorities, at.child("priorities"));
  checkServerMetadata(spec.metadata, at.child("metadata"));
  for (const [key, { action, amount }] of Object.entries(spec.counters ?? {})) {
    if ((action === undefined) === (amount === undefined)) continue;
    const [missing, remedy] = action
      ? ["amount", "add an amount such as 1"]
      : ["action", "add action: Increment or Decrement"];
    at.child("counters").entry(key).child(missing).required("action and amount go together", remedy);
  }
  return {
    ...spec,
    ...(multiClusterSetting?.enabled && { multiClusterSetting }),
    selectors: selectors.length > 0 ? selectors : [...preferred, required ?? { gameServerState: "Ready" }],
  };
}

export function admitAllocation(
  allocation: z.infer<typeof gameServerAllocationSchema>,
  { at }: RuleContext<GameServerAllocation>,
): GameServerAllocation {
  return { ...allocation, spec: admitAllocationSpec(allocation.spec, at.child("spec")) };
}
