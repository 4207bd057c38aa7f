import type { RecordOf } from "../../protocol/records/index.js";
import { formatAge } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import type { Cause } from "../../protocol/explanation.js";
import { ageOf, command, sentence, type Facts, type Finding } from "./facts.js";
import { behind, lastChangeOf, shortfallOf } from "./behind.js";
import { explainBrokenConfig, explainStaleServers, withoutHarmfulRestart } from "./config.js";
import { explainFailure } from "./failure.js";
import { explainWaits, describeCounts, hostsOf, type Server } from "./servers.js";

export type ServerSet = RecordOf<"GameServerSet">;

/** How long a failure is still mentioned after the set has recovered. */
const RECENT_MS = 10 * 60_000;

/** The reasons of a set that say what it waits for. The others only explain its size. */
const WAITS = new Map<string, string | undefined>([
  ["OlderProcessRunning", "Strict Recreate never runs two templates at once, and a match is left to finish."],
  ["ProcessStillEnding", "Strict Recreate never runs more processes than replicas."],
  ["AwaitingAutoscaler", undefined],
  ["Restarting", undefined],
]);

export function explainSet(set: ServerSet, facts: Facts): Finding {
  const { name, namespace, pool, data } = set;
  const servers = [...facts.list("GameServer", namespace)].filter((server) => server.data.set === name);
  const place = data.routing ? `, ${data.routing.role} revision ${data.routing.revision} of fleet ${pool},` : "";
  const summary = `GameServerSet ${name}${place} has ${describeCounts(servers)}.`;
  if (data.meta.deletedAt !== undefined) {
    return { summary, causes: [{ code: "Deleting", message: "It is being deleted, and goes with its last server." }] };
  }
  const causes = troublesOf(set, servers, facts);
  const restsOn = hostsOf(servers, facts);
  const shortfall = causes.length === 0 && shortfallOf(servers, data.spec.replicas, facts);
  if (shortfall) causes.push(behind(set, shortfall, lastChangeOf(set, servers, facts), facts));
  causes.push(...withoutHarmfulRestart(explainStaleServers(set, servers, facts), causes));
  if (causes.length > 0) return { summary, causes, restsOn };
  const message = sentence(`All is well: ${data.reason?.message ?? "it has the servers that it should have"}`);
  const nextStep = pool ? `${command(`why fleet ${pool}`, namespace)} explains its fleet.` : undefined;
  return { summary, causes: [{ code: "AllIsWell", message, nextStep }], restsOn };
}

export function troublesOf(set: ServerSet, servers: Server[], facts: Facts): Cause[] {
  const { reason } = set.data;
  const backOff = set.state === "BackingOff" ? set.data.backOff : undefined;
  const waits = explainWaits(servers, facts);
  if (reason && WAITS.has(reason.code)) {
    waits.push({ code: "Waiting", message: sentence(reason.message), nextStep: WAITS.get(reason.code) });
  }
  const failure = recentFailureOf(set, facts);
  const broken = explainBrokenConfig(set, servers, facts);
  if (!backOff) return [...broken, ...waits, ...failure];
  // In a crash loop, the replacements that are just starting are an effect and not a cause.
  return [...broken, ...failure, ...explainBackOff(backOff, facts), ...waits.filter(({ code }) => code !== "Starting")];
}

function recentFailureOf({ namespace, state, data }: ServerSet, facts: Facts): Cause[] {
  const { lastFailure, status, routing } = data;
  if (!lastFailure || (state !== "BackingOff" && facts.now - lastFailure.at > RECENT_MS)) return [];
  const whose = routing ? ` of revision ${routing.revision}` : "";
  const when = `${ageOf(lastFailure.at, facts)} ago`;
  const opening =
    status.failures > 1
      ? `${status.failures} servers${whose} have failed. The last was ${lastFailure.server}, ${when}`
      : `Server ${lastFailure.server}${whose} failed ${when}`;
  return [explainFailure(opening, { namespace, ...lastFailure }, facts)];
}

function explainBackOff({ rounds, retryAt }: { rounds: number; retryAt: number }, { now }: Facts): Cause[] {
  const next = retryAt > now ? `The next try is in ${formatAge(retryAt - now + 999)}.` : "It is trying again now.";
  const message = `The set is in back-off, after ${counted(rounds, "round")} of failures in a row. ${next}`;
  return [{ code: "BackOff", message, nextStep: "A corrected template is tried at once." }];
}
