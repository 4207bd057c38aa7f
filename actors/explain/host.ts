import type { RecordOf } from "../../protocol/records/index.js";
import { formatDuration, isSilent } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import type { Cause } from "../../protocol/explanation.js";
import { HOST_LABELS_BYTES_MAX, labelsToAdd } from "../host/labels.js";
import { isEmptying } from "../host/pooled.js";
import { ageOf, command, type Facts, type Finding } from "./facts.js";
import { FREE_DISK } from "./failure.js";
import { explainRetirement, explainSpotNotice, explainSpotProblem } from "./host-leaving.js";
import { explainHostLimits } from "./limits.js";
import { isInMatch, describeCounts, explainSilence, MATCH_RELEASES, type Server } from "./servers.js";

type Host = RecordOf<"Host">;

/** How long a refused agent is still mentioned. */
const RECENT_MS = 10 * 60_000;

export function explainHost(host: Host, facts: Facts): Finding {
  const { name, state } = host;
  const servers = [...facts.list("GameServer")].filter(({ data }) => data.host === name);
  const summary = `Host ${name} is ${state}, with ${describeCounts(servers)}.`;
  const retirement = explainRetirement(host, servers);
  if (retirement.length > 0 && (state === "Stopping" || state === "Deleting")) return { summary, causes: retirement };
  if (state === "Deleting") {
    return { summary, causes: [{ code: "Deleting", message: "It goes once every shard has dropped its servers." }] };
  }
  const causes = [
    ...retirement,
    ...explainSpotNotice(host),
    ...(isSilent(host) ? [explainSilence(host, servers)] : explainFullness(host)),
    ...explainClosure(host, servers, facts),
    ...explainAgents(host, facts),
    ...explainLabels(host),
    ...explainSpotProblem(host),
  ];
  const allIsWell: Cause = {
    code: "AllIsWell",
    message: "All is well: its agent reports, and it has room for servers.",
  };
  return { summary, causes: [...(causes.length > 0 ? causes : [allIsWell]), ...explainHostLimits(host)] };
}

function explainAgents({ name, data: { refused, status } }: Host, facts: Facts): Cause[] {
  const causes: Cause[] = [];
  if (refused && facts.now - refused.refusedAt < RECENT_MS) {
    causes.push({
      code: "SecondAgent",
      message: `A second agent, at ${refused.address ?? "an unknown address"}, claimed its name ${ageOf(refused.refusedAt, facts)} ago, and was refused.`,
      nextStep: `Remove that agent's identity.json, and give it a join token and another --name. If it replaces this host, ${command(`delete host ${name}`)} lets it in.`,
    });
  }
  if (status.ping?.problem) {
    causes.push({
      code: "PingPortBusy",
      message: `It answers no ping, and its region does not list it: ${status.ping.problem}.`,
      nextStep: `Its agent keeps trying. Free the port ${status.ping.port}, or give it another --ping-port.`,
    });
  }
  if (status.unread) {
    const message = `A part of its heartbeats is invalid, and is left out (${status.unread}).`;
    causes.push({ code: "UnreadableReport", message, nextStep: MATCH_RELEASES });
  }
  return causes;
}

function explainLabels({ data }: Host): Cause[] {
  const added = labelsToAdd(data);
  const keys = Object.keys(added ?? {});
  if (added && (keys.length === 0 || !data.status.takesNoLabels)) return [];
  const message = added
    ? `Its agent is of an earlier release, so no server is placed by the labels that users set: ${keys.slice(0, 10).join(", ")}.`
    : `Its labels take more than ${HOST_LABELS_BYTES_MAX} bytes, so no server is placed by those that users set.`;
  return [{ code: "LabelsNotApplied", message, nextStep: added ? "Upgrade its agent." : "Remove some." }];
}

export const SAFE_TO_STOP = "It is drained, and safe to stop.";

function explainUnreplaced(servers: Server[], facts: Facts): Cause[] {
  const free = servers.filter(({ state }) => state === "Ready");
  const sets = new Set(
    free.flatMap(({ namespace, data }) => facts.get("GameServerSet", namespace, data.set ?? "") ?? []),
  );
  return [...sets]
    .filter(({ data }) => data.backOff)
    .map(({ namespace, name }) => ({
      code: "Waiting",
      message: `It keeps the Ready servers of the set ${name}, because new ones fail.`,
      nextStep: `${command(`why gameserverset ${name}`, namespace)} says how.`,
    }));
}

function explainClosure(host: Host, servers: Server[], facts: Facts): Cause[] {
  const { name } = host;
  const { spec, status } = host.data;
  const ofDeadline = explainDrainDeadline(host, facts).filter(({ code }) => code !== "SpotNotice");
  if (spec.retire) return ofDeadline;
  const reopen = status.spotNotice ? undefined : `${command(`uncordon ${name}`)} opens it again.`;
  if (isEmptying(host.data)) {
    const message = "Its HostPool does not need it. Its free servers move away, and it goes once its matches are over.";
    const nextStep = "The pool opens it again if demand returns.";
    return [{ code: "Cordoned", message, nextStep }, ...explainUnreplaced(servers, facts)];
  }
  if (!spec.drain) {
    const message = "It is cordoned: it starts no more servers. Those that it has are still allocated.";
    return spec.unschedulable ? [{ code: "Cordoned", message, nextStep: reopen }] : [];
  }
  if (servers.length === 0) return [{ code: "Draining", message: SAFE_TO_STOP, nextStep: reopen }];
  const matches = servers.filter(isInMatch).length;
  const free = counted(servers.length - matches, "free server");
  const message = `It is draining, with ${counted(matches, "match", "matches")} to finish and ${free} to move.`;
  const nextStep = `${command(`drain ${name} --wait`)} returns when it is empty. Free servers need room on another host.`;
  return [{ code: "Draining", message, nextStep }, ...ofDeadline];
}

export function explainDrainDeadline(host: Host | undefined, { now }: Facts): Cause[] {
  const deadline = host?.data.spec.drainDeadline;
  if (!host || deadline === undefined) return [];
  if (deadline === host.data.status.spotNotice?.deadline) return explainSpotNotice(host);
  const { name } = host;
  const leftMs = Date.parse(deadline) - now;
  const message =
    leftMs > 0
      ? `The drain of ${name} ends every server that is left at ${deadline}, in ${formatDuration(Math.ceil(leftMs / 1000) * 1000)}. A match is then recorded as Drained.`
      : `The drain of ${name} reached its deadline at ${deadline}, so its servers are ${isSilent(host) ? "ended once it returns" : "being ended"}.`;
  return [{ code: "DrainDeadline", message, nextStep: `${command(`uncordon ${name}`)} takes the deadline back.` }];
}

const WIDEN_PORTS = "Widen its agent's --port-range, or add a host.";

function explainFullness({ data: { status } }: Host): Cause[] {
  const { capacity, free } = status;
  const shortages: [keyof typeof free, Cause["code"], message: string, nextStep: string][] = [
    ["ports", "NoFreePort", `It has no free port: all ${capacity.ports} are taken.`, WIDEN_PORTS],
    ["memoryBytes", "NotEnoughMemory", "Its servers request all of its memory.", "Add a host."],
    ["cpuMillis", "NotEnoughCpu", "Its servers request all of its CPU.", "Add a host."],
  ];
  const usedUp = shortages
    .filter(([resource]) => (capacity[resource] ?? 0) > 0 && (free[resource] ?? 0) <= 0)
    .map(([, code, message, nextStep]) => ({ code, message, nextStep }));
  if (!status.problem) return usedUp;
  const message = `It takes no new server: ${status.problem.message}.`;
  return [{ code: "NotEnoughDisk", message, nextStep: FREE_DISK }, ...usedUp];
}
