import type { RecordOf } from "../../protocol/records/index.js";
import { isSilent } from "../../protocol/resources/index.js";
import { specOf } from "../../protocol/views/game-server.js";
import { counted, HOSTS_IN_DOUBT, REPORT_UNREADABLE, SDK_REFUSED_CALLER } from "../../protocol/words.js";
import type { Cause } from "../../protocol/explanation.js";
import { explainBuildWait, waitsForBuild } from "./build.js";
import { ageOf, command, sentence, type Facts } from "./facts.js";
import { CALL_READY } from "./failure.js";
import { explainPoolsFor } from "./host-pool.js";
import { explainProbeWait, probeOf } from "./no-sdk.js";
import { explainUnplaced } from "./placement.js";

export type Server = RecordOf<"GameServer">;

/** For this long, a game that has not called Ready is assumed to be loading. */
const LOADING_MS = 5000;

export function isInMatch({ state }: Server): boolean {
  return state === "Allocated" || state === "Reserved";
}

/** What keeps any of these servers from being Ready and reachable: one cause for each kind of wait. */
export function explainWaits(servers: Server[], facts: Facts): Cause[] {
  const silent = hostsOf(servers, facts).filter(isSilent);
  const reachable = servers.filter(({ data }) => !silent.some(({ name }) => name === data.host));
  const inState = (...states: string[]): Server[] =>
    reachable.filter(({ state }) => states.includes(state)).sort((a, b) => a.data.since - b.data.since);
  const starting = inState("Creating", "Starting");
  const serversOn = (host: string): Server[] => servers.filter(({ data }) => data.host === host);
  return [
    ...silent.map((host) => explainSilence(host, serversOn(host.name))),
    ...unreadable(reachable),
    ...unplaced(inState("PortAllocation"), facts),
    ...explainBuildWait(starting.filter(waitsForBuild), facts),
    ...notStarted(
      starting.filter((server) => !waitsForBuild(server)),
      facts,
    ),
    ...notReady(inState("Scheduled"), facts),
  ];
}

export function hostsOf(servers: Server[], facts: Facts): RecordOf<"Host">[] {
  const names = new Set(servers.flatMap(({ data }) => data.host ?? []));
  return [...names].flatMap((name) => facts.get("Host", "", name) ?? []);
}

export const MATCH_RELEASES = "Run one release on its agent and the servers. If they do already, report this as a bug.";

function unreadable(servers: Server[]): Cause[] {
  const affected = servers.filter(({ data }) => data.hostNote?.startsWith(REPORT_UNREADABLE));
  const [first] = affected;
  if (!first) return [];
  const subject = counted(affected.length, "server's record", "servers' records");
  const message = `${subject} may be out of date. For ${first.name} on ${first.data.host}, ${first.data.hostNote}.`;
  return [{ code: "UnreadableReport", message, nextStep: MATCH_RELEASES }];
}

function unplaced(servers: Server[], facts: Facts): Cause[] {
  const [oldest] = servers;
  if (!oldest) return [];
  // The servers of a set all wait for one reason, which the set keeps.
  const { set, reason: own } = oldest.data;
  const { namespace } = oldest;
  const ofSet = set === undefined ? undefined : facts.get("GameServerSet", namespace, set);
  const reason = set === undefined ? own : ofSet?.data.waiting;
  if (reason) {
    const pools = explainPoolsFor({ namespace, spec: specOf(oldest, ofSet) }, facts);
    const cause = explainUnplaced(servers.length, reason);
    // Where a pool brings the hosts, its own advice holds.
    return [pools.length > 0 ? { ...cause, nextStep: undefined } : cause, ...pools];
  }
  return [{ code: "Starting", message: `${counted(servers.length, "server is", "servers are")} being given a host.` }];
}

function notStarted(servers: Server[], facts: Facts): Cause[] {
  const [oldest] = servers;
  if (!oldest) return [];
  const { host, since, hostNote } = oldest.data;
  const subject = counted(servers.length, "server has", "servers have");
  const longest = `${oldest.name} has waited ${ageOf(since, facts)} on ${host}`;
  const message = sentence(`${subject} a host, but no process yet. ${hostNote ? `${longest}: ${hostNote}` : longest}`);
  return [{ code: "Starting", message, nextStep: "A host starts a few at a time, so this usually passes by itself." }];
}

function notReady(servers: Server[], facts: Facts): Cause[] {
  const [oldest] = servers;
  if (!oldest) return [];
  const { name, namespace, data } = oldest;
  const subject = counted(servers.length, "server runs, but has", "servers run, but have");
  const longest = `The longest wait is that of ${name}: ${ageOf(data.since, facts)}.`;
  if (probeOf(oldest, facts)) return [explainProbeWait(oldest, `${subject} not passed spec.probe. ${longest}`)];
  const message = `${subject} not called Ready(). ${longest}`;
  const refusal = data.hostNote?.split("; ").find((note) => note.startsWith(SDK_REFUSED_CALLER));
  if (refusal) {
    const nextStep = "Call Ready() from one of the server's own processes, and read the answer before hanging up.";
    return [{ code: "NeverReady", message: `${message} ${sentence(refusal)}`, nextStep }];
  }
  if (facts.now - data.since < LOADING_MS) return [{ code: "Starting", message }];
  const nextStep = `${CALL_READY} ${command(`logs ${name}`, namespace)} shows what it does instead.`;
  return [{ code: "NeverReady", message, nextStep }];
}

/** "2 Ready, 1 Allocated". */
export function describeCounts(servers: Server[]): string {
  const counts = new Map<string, number>();
  for (const { state } of servers) counts.set(state, (counts.get(state) ?? 0) + 1);
  const parts = [...counts].sort(([, a], [, b]) => b - a).map(([state, count]) => `${count} ${state}`);
  return parts.join(", ") || "no servers";
}

const CONSEQUENCES: Record<string, string> = {
  Silent: "Its servers take no allocations until it is back.",
  Absent: "Its free servers are replaced on other hosts; its matches are left alone.",
  Lost: "Its matches are marked lost, and are no longer counted.",
};

/** `servers` are those on it that the question is about. */
export function explainSilence({ name, state, data }: RecordOf<"Host">, servers: Server[]): Cause {
  const doubt = data.status.message === HOSTS_IN_DOUBT ? ` ${HOSTS_IN_DOUBT}.` : "";
  const { problem } = data.status;
  if (problem) {
    const message = `Host ${name} counts as silent: its agent reports, but its keeper does not. It has ${describeCounts(servers)}. ${CONSEQUENCES[state]}${doubt}`;
    return { code: "SilentHost", message, nextStep: sentence(problem.message) };
  }
  return {
    code: "SilentHost",
    message: `Host ${name} is silent: no heartbeat comes from its agent. It has ${describeCounts(servers)}. ${CONSEQUENCES[state]}${doubt}`,
    nextStep:
      `Check that "stadion agent" runs there and reaches NATS. ` +
      `If the machine is gone for good, ${command(`delete host ${name}`)} frees its servers.`,
  };
}
