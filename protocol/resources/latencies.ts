/** From a party's latencies to the order in which regions are tried. */
import { z } from "zod";
import { cutTo } from "../words.js";
import { noted, text } from "./fields.js";
import type { PodSpec } from "./pod.js";
import { labelValueError, REGION_LABEL } from "./labels.js";
import { LATENCY_MS_MAX, LATENCY_PLAYERS_MAX, LATENCY_REGIONS_MAX } from "./limits.js";
import type { Field } from "./problems.js";

const PLAYER_SHOWN_MAX = 40;
const LEFT_OUT_SHOWN_MAX = 12;

export const latencySchema = noted(z.number().min(0).max(LATENCY_MS_MAX), {
  expected: `a number of milliseconds from 0 to ${LATENCY_MS_MAX}`,
});
/** A null player is refused, since dropping one would admit regions that are far from that player. */
export const latenciesSchema = noted(z.record(text, z.record(text, latencySchema)), { narrows: true });
/** Milliseconds, by player and then by region. */
export type Latencies = z.infer<typeof latenciesSchema>;

export interface RegionChoice {
  /** The regions that may be used, best first. */
  order: string[];
  /** Why each region, fleet or policy is not. Absent where a search asks for one region of several. */
  leftOut?: Record<string, string>;
  /** A fleet that names no region counts as being in the first, as the label of its cluster's policy says. */
  isOfCluster?: boolean;
}

export function regionOf({ nodeSelector }: PodSpec): string | undefined {
  return nodeSelector?.[REGION_LABEL] || undefined;
}

/** The region as which a fleet in `region` may be used, if it may. */
export function allowedRegion({ order, isOfCluster }: RegionChoice, region: string | undefined): string | undefined {
  if (region === undefined) return isOfCluster ? order[0] : undefined;
  return order.includes(region) ? region : undefined;
}

/** By the worst player's latency, then by the mean, and then by name. */
export function orderRegions(latencies: Latencies, maxLatencyMs = Infinity): RegionChoice {
  const players = Object.entries(latencies).map(([name, byRegion]) => ({
    name: JSON.stringify(cutTo(name, PLAYER_SHOWN_MAX)),
    byRegion: new Map(Object.entries(byRegion)),
  }));
  const leftOut: Record<string, string> = {};
  const ranked: { region: string; worst: number; sum: number }[] = [];
  for (const region of [...new Set(players.flatMap(({ byRegion }) => [...byRegion.keys()]))].sort()) {
    const times = players.map(({ byRegion }) => byRegion.get(region) ?? Infinity);
    const worst = Math.max(...times);
    const player = `player ${players[times.indexOf(worst)]?.name}`;
    if (worst === Infinity) leftOut[`region ${region}`] = `${player} did not measure it`;
    else if (worst > maxLatencyMs)
      leftOut[`region ${region}`] = `${player} has ${worst} ms there, past the maximum of ${maxLatencyMs} ms`;
    // Summed in one order, so that rounding does not depend on the order of the players.
    else ranked.push({ region, worst, sum: times.sort((left, right) => left - right).reduce((sum, ms) => sum + ms) });
  }
  ranked.sort((left, right) => left.worst - right.worst || left.sum - right.sum);
  return { order: ranked.map(({ region }) => region), leftOut };
}

/** Adds why a fleet or a policy in this region is not used, unless it is used or that has been said. */
export function withLeftOut(choice: RegionChoice, owner: string, region: string | undefined): RegionChoice {
  if (allowedRegion(choice, region) !== undefined || choice.leftOut?.[`region ${region}`]) return choice;
  const [what, why] =
    region === undefined
      ? [owner, `it names no ${REGION_LABEL}`]
      : choice.isOfCluster || !choice.leftOut
        ? [owner, `it is in region ${region}`]
        : [`region ${region}`, "no player measured it"];
  return { ...choice, leftOut: { ...choice.leftOut, [what]: why } };
}

/** The reason for a refusal, and what was left out. */
export function withRegionsLeftOut(reason: string, choice: RegionChoice | undefined): string {
  const parts = Object.entries(choice?.leftOut ?? {}).map(([what, why]) => `${what} (${why})`);
  if (parts.length === 0) return reason;
  const more = parts.length > LEFT_OUT_SHOWN_MAX ? `, and ${parts.length - LEFT_OUT_SHOWN_MAX} more` : "";
  return `${reason}; left out: ${parts.slice(0, LEFT_OUT_SHOWN_MAX).join(", ")}${more}`;
}

/** `at` is the request that has these two fields. */
export function admitLatencies(
  latencies: Latencies | undefined,
  maxLatencyMs: number | undefined,
  at: Field,
): RegionChoice | undefined {
  const field = at.child("latencies");
  if (!field.isSound) return undefined;
  const players = Object.values(latencies ?? {});
  if (players.length === 0) {
    const remedy = 'give each player\'s milliseconds by region, such as {"ann": {"eu": 25, "us": 110}}';
    if (latencies) field.required("it names no player", `leave it out, or ${remedy}`);
    else if (maxLatencyMs !== undefined) field.required("a maximum latency needs latencies", remedy);
    return undefined;
  }
  const regions = new Set(players.flatMap((byRegion) => Object.keys(byRegion)));
  for (const [count, countMax, what] of [
    [players.length, LATENCY_PLAYERS_MAX, "players"],
    [regions.size, LATENCY_REGIONS_MAX, "regions"],
  ] as const) {
    if (count > countMax)
      return void field.invalid(count, `must name at most ${countMax} ${what}`, `leave out ${count - countMax}`);
  }
  for (const region of regions) {
    const problem = region === "" ? "must not be empty" : labelValueError(region, REGION_LABEL);
    if (problem) field.invalid(region, `a region: ${problem}`, 'use a name from "stadion get regions"');
  }
  return orderRegions(latencies ?? {}, maxLatencyMs);
}
