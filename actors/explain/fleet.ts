import { poolAddress } from "../../protocol/addresses.js";
import { formatAge } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import { troublesOfAutoscaler } from "./autoscaler.js";
import type { Cause } from "../../protocol/explanation.js";
import { command, type Facts, type Finding } from "./facts.js";
import { behind, lastChangeOf, shortfallOf } from "./behind.js";
import { explainStaleServers, explainUnreleasedConfig, isBrokenConfig, withoutHarmfulRestart } from "./config.js";
import { explainServerLimits } from "./limits.js";
import { explainProbesAndHooks } from "./no-sdk.js";
import { explainRelease, type FleetRecord } from "./release.js";
import { explainWaits, isInMatch, describeCounts, hostsOf, type Server } from "./servers.js";
import { troublesOf, type ServerSet } from "./set.js";

const AT_QUOTA: Cause = {
  code: "RequestIdQuota",
  message: "It remembers as many granted request ids as it may, so new requests are Busy until the oldest expire.",
  nextStep: "Spread the requests over more fleets, or lower --remember-seconds on every server.",
};

export function explainFleet(fleet: FleetRecord, facts: Facts): Finding {
  const { name, namespace, data } = fleet;
  const servers = [...facts.list("GameServer", namespace)].filter(({ pool }) => pool === name);
  const revisions = new Set(servers.map((server) => server.data.set)).size;
  const counts = `With replicas ${data.spec.replicas}, it has ${describeCounts(servers)}${revisions > 1 ? `, in ${revisions} revisions` : ""}.`;
  if (data.meta.deletedAt !== undefined) {
    return {
      summary: `Fleet ${name} is being deleted, and has ${describeCounts(servers)}.`,
      causes: explainDeletion(fleet, servers, facts),
    };
  }
  const autoscalers = [...facts.list("FleetAutoscaler", namespace)].filter((each) => each.data.spec.fleetName === name);
  const scaling = autoscalers.flatMap(troublesOfAutoscaler);
  const sets = setsInUse(fleet, servers, facts);
  const ofSets = sets.flatMap(([set, own]) => troublesOf(set, own, facts));
  // A match that was adopted after a restore may have no set.
  const setless = servers.filter((server) => !sets.some(([set]) => set.name === server.data.set));
  const release = explainRelease(fleet, facts, ofSets.some(isBrokenConfig));
  // An abort explains the fleet's state, but a missed deadline or a slow rollout is explained by its servers.
  const isEffect = ({ code }: Cause): boolean => code === "Releasing" || code === "DeadlineExceeded";
  const causes = [
    ...(data.report?.isAtQuota ? [AT_QUOTA] : []),
    ...explainOverload(fleet, facts),
    ...release.filter((cause) => !isEffect(cause)),
    ...ofSets,
    ...explainWaits(setless, facts),
    ...release.filter(isEffect),
    ...scaling,
    ...(scaling.length > 0 ? [] : explainShortage(fleet, servers, autoscalers[0]?.name)),
  ];
  const wait = causes.length === 0 && unexplainedWait(fleet, servers, facts);
  if (wait) causes.push(behind(fleet, wait, lastChangeOf(fleet, servers, facts), facts));
  const stale = sets.flatMap(([set, own]) => explainStaleServers(set, own, facts));
  causes.push(...withoutHarmfulRestart(stale, ofSets), ...explainUnreleasedConfig(fleet, facts));
  causes.push(...explainProbesAndHooks(servers));
  const allIsWell: Cause = {
    code: "AllIsWell",
    message: `All is well: revision ${data.status.activeRevision} takes all new matches.`,
  };
  return {
    summary: `Fleet ${name} is ${data.status.phase ?? "Progressing"}. ${counts}`,
    causes: [...(causes.length > 0 ? causes : [allIsWell]), ...explainServerLimits(servers)],
    restsOn: [...autoscalers, ...hostsOf(servers, facts)],
  };
}

function explainOverload({ name, namespace }: FleetRecord, facts: Facts): Cause[] {
  const overload = facts.overloadOf?.(poolAddress(namespace, name));
  if (!overload) return [];
  const refused = `${counted(overload.refused, "request was", "requests were")} answered Busy`;
  const message = `It gets more allocation requests than it can serve: ${refused} in the last ${formatAge(overload.forMs)}.`;
  const nextStep =
    "Have its matchmakers wait longer after Busy, or use waitSeconds in place of polling. " +
    "One fleet runs on one core, so spread a lasting load over more fleets and supervisors.";
  return [{ code: "Overloaded", message, nextStep }];
}

function unexplainedWait({ data }: FleetRecord, servers: Server[], facts: Facts): string | undefined {
  // An older revision's Ready servers are kept for an undo, and are not among the replicas.
  const counting = servers.filter((server) => server.state !== "Ready" || server.data.set === data.active);
  const shortfall = shortfallOf(counting, data.spec.replicas, facts);
  if (shortfall) return shortfall;
  if (data.report?.waiting) return `a server that suits ${counted(data.report.waiting, "waiting request")}`;
  return data.status.phase === "Healthy" ? undefined : "its pool to report";
}

function setsInUse(
  { name, namespace, data: { status } }: FleetRecord,
  servers: Server[],
  facts: Facts,
): [ServerSet, Server[]][] {
  const inUse = [status.currentRevision, status.activeRevision, status.stableRevision];
  const revisionOf = (set: { data: { routing?: { revision: number } } }): number => set.data.routing?.revision ?? 0;
  return [...facts.list("GameServerSet", namespace)]
    .filter(({ pool }) => pool === name)
    .sort((a, b) => revisionOf(b) - revisionOf(a))
    .flatMap((set): [ServerSet, Server[]][] => {
      const own = servers.filter(({ data }) => data.set === set.name);
      // How a replaced revision once failed is history, not a cause.
      return own.length > 0 || inUse.includes(revisionOf(set)) ? [[set, own]] : [];
    });
}

function explainDeletion({ name, namespace }: FleetRecord, servers: Server[], facts: Facts): Cause[] {
  const matches = servers.filter(isInMatch).length;
  const waits = explainWaits(servers, facts);
  if (matches === 0)
    return [...waits, { code: "Deleting", message: "It keeps its name until its last process has exited." }];
  const message = `It is draining: ${counted(matches, "match has", "matches have")} yet to finish.`;
  const nextStep = `Wait, or end them with ${command(`delete fleet ${name} --force`, namespace)}.`;
  return [...waits, { code: "Deleting", message, nextStep }];
}

/** A fleet that matches its spec may still have no server to allocate. */
function explainShortage({ name, namespace, data }: FleetRecord, servers: Server[], autoscaler?: string): Cause[] {
  const { replicas } = data.spec;
  const matches = servers.filter((server) => isInMatch(server) && !server.data.lost).length;
  if (matches < replicas) return [];
  const nextStep = autoscaler
    ? `FleetAutoscaler ${autoscaler} adds servers as they are wanted. An allocation can wait for one.`
    : `Raise it with ${command(`scale fleet ${name} --replicas N`, namespace)}, or add a FleetAutoscaler.`;
  if (replicas === 0)
    return [{ code: "NoReplicas", message: "It has no free server, because spec.replicas is 0.", nextStep }];
  const message = `It has no free server: spec.replicas is ${replicas}, and that counts its ${counted(matches, "match", "matches")}.`;
  return [{ code: "AllAllocated", message, nextStep }];
}
