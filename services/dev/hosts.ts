import { existsSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { StadionError } from "../../protocol/errors.js";
import { isHeldView, type KeptServer } from "../../protocol/messages/host-runtime.js";
import type { GameServer, Host } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import { comesTrue } from "../lib/system/index.js";
import type { Api, ApiList } from "../lib/api-client/api.js";
import { wasRetired } from "../host/agent/host-file.js";
import type { HostSettings } from "../host/agent/host-settings.js";
import { hostsFolder, type ProcessPlan } from "./plan.js";

const HOSTS = "/apis/stadion.dev/v1alpha1/hosts";
const SERVERS = "/apis/agones.dev/v1/gameservers";
const NAMED_MAX = 5;
const REGISTER_MS_MAX = 60_000;

function hostsOnDisk(data: string): string[] {
  const names = existsSync(hostsFolder(data)) ? readdirSync(hostsFolder(data)) : [];
  // --data may name a folder that holds the user's own files too.
  return names.filter((name) => /^host-\d+$/.test(name));
}

/** How many hosts the folder was last run with. */
export function hostCountOf(data: string): number {
  return hostsOnDisk(data).reduce((count, name) => Math.max(count, Number(name.slice("host-".length)) + 1), 1);
}

/** An agent whose hosts have all been retired is not started again. */
export function isRetired(plan: ProcessPlan): boolean {
  return plan.role === "agent" && plan.hosts.every(({ dataDir }) => wasRetired(dataDir));
}

export async function endGames(folder: string): Promise<void> {
  // Loaded late: dev's own process needs none of the agent's code until it stops.
  await (await import("../host/agent/index.js")).endGames(folder);
}

export async function endAllGames(data: string): Promise<void> {
  await Promise.all(hostsOnDisk(data).map((name) => endGames(path.join(hostsFolder(data), name))));
}

function holdsMatch({ view, facts }: KeptServer): boolean {
  return isHeldView(view) || facts.steps.some(({ sdk }) => sdk.call === "allocate" || sdk.call === "reserve");
}

/** The games on these hosts that run, and that their record or their host knows to be held. */
async function matchesOn(hosts: string[], data: string, api: Api): Promise<string[]> {
  const { runningGames } = await import("../host/agent/index.js");
  const { items } = await api.get<ApiList<GameServer>>(SERVERS);
  const held = items.filter(({ status }) => status?.state === "Allocated" || status?.state === "Reserved");
  const heldNames = new Map(held.map(({ metadata }) => [metadata.uid, metadata.name]));
  const matches: string[] = [];
  for (const host of hosts) {
    for (const [uid, kept] of await runningGames(path.join(hostsFolder(data), host))) {
      const name = kept && holdsMatch(kept) ? kept.placement.server.name : heldNames.get(uid);
      if (name) matches.push(`${name} on ${host}`);
    }
  }
  return matches;
}

/** A Host cannot be deleted until it has been silent for a few seconds. */
async function deleteHost(name: string, api: Api): Promise<void> {
  const find = (): Promise<Host | undefined> => api.find<Host>(`${HOSTS}/${name}`);
  await comesTrue(async () => (await find())?.status?.state !== "Ready", REGISTER_MS_MAX);
  if (await find()) await api.request("DELETE", `${HOSTS}/${name}`);
}

/**
 * After a start with more --hosts, the surplus would stay silent for ever, with servers that nothing replaces. Their
 * agents do not run, so none of their servers can be allocated meanwhile.
 */
export async function removeSurplusHosts(data: string, hosts: HostSettings[], api: Api): Promise<void> {
  const wanted = new Set(hosts.map(({ name }) => name));
  const surplus = hostsOnDisk(data).filter((each) => !wanted.has(each));
  const matches = surplus.length > 0 ? await matchesOn(surplus, data, api) : [];
  if (matches.length > 0) {
    const what = `--hosts ${hosts.length} would end ${counted(matches.length, "match", "matches")} (${matches.slice(0, NAMED_MAX).join(", ")})`;
    throw new StadionError(
      "Conflict",
      `${what}: leave --hosts out to keep all ${hostCountOf(data)}, and lower it once they are over`,
    );
  }
  for (const name of surplus) {
    const folder = path.join(hostsFolder(data), name);
    await endGames(folder);
    await deleteHost(name, api);
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Whether the cluster has heard from every host in time. */
export function waitForHosts(hosts: HostSettings[], api: Api, signal: AbortSignal): Promise<boolean> {
  return comesTrue(async () => {
    const { items } = await api.get<ApiList<Host>>(HOSTS, { signal });
    const ready = new Set(items.filter(({ status }) => status?.state === "Ready").map(({ metadata }) => metadata.name));
    return hosts.every(({ name, dataDir }) => ready.has(name) || wasRetired(dataDir));
  }, REGISTER_MS_MAX);
}
