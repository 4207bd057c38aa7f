/** What a pool tells its hosts. Each order follows from a survey, so a lost one is simply given again. */
import type { HostUse, SurveyedHost } from "../../protocol/messages/index.js";
import type { HostPoolData, Machine } from "../../protocol/records/index.js";
import { getOwn, isSilent } from "../../protocol/resources/index.js";
import { send, type Effects } from "../effects.js";
import type { Env } from "../env.js";
import { isMissing, labelsDueIn } from "./machines.js";
import type { PoolPlan } from "./plan.js";

/** A drain closes matches to new players, and may end free servers unreplaced, so it begins only when none is left. */
function wantedUse({ stage }: Machine, { staying, moving }: SurveyedHost): HostUse {
  if (stage === "Running") return "open";
  return staying + moving > 0 ? "cordoned" : "draining";
}

/** A silent host may still run its matches, unless its machine is gone. */
function isGivenUp(machine: Machine, { state, staying }: SurveyedHost, now: number): boolean {
  if (!isSilent({ state })) return false;
  return isMissing(machine, now) || (state === "Lost" && staying === 0 && machine.doubtedSince === undefined);
}

export function* directHosts({ spec }: HostPoolData, { machines, survey }: PoolPlan, env: Env): Effects {
  const labelsDue = labelsDueIn(env.self.name, spec);
  for (const machine of machines) {
    const host = getOwn(survey.hosts, machine.name);
    if (!host) continue;
    const to = { kind: "Host", namespace: "", name: machine.name } as const;
    const use = wantedUse(machine, host);
    const isGone = isGivenUp(machine, host, env.now);
    if (isGone || machine.stage === "Retiring") yield send(to, { type: "host.retire", uid: host.uid, isGone });
    else if (!host.hasLabels || (host.use !== use && !host.isClosedByOther))
      yield send(to, { type: "host.setUse", use, labels: labelsDue(machine) });
  }
}
