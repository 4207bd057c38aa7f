import { existsSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import type { Host } from "../../protocol/resources/index.js";
import { comesTrue } from "../lib/system/index.js";
import type { Api, ApiList } from "../lib/api-client/api.js";
import type { HostSettings } from "../host/agent/host-settings.js";
import { hostsFolder } from "./plan.js";

const HOSTS = "/apis/stadion.dev/v1alpha1/hosts";
const REGISTER_MS_MAX = 60_000;

function hostsOnDisk(data: string): string[] {
  const names = existsSync(hostsFolder(data)) ? readdirSync(hostsFolder(data)) : [];
  // --data may name a folder that holds the user's own files too.
  return names.filter((name) => /^host-\d+$/.test(name));
}

async function endGames(folder: string): Promise<void> {
  // Loaded late: dev's own process needs none of the agent's code until it stops.
  await (await import("../host/agent/index.js")).endGames(folder);
}

export async function endAllGames(data: string): Promise<void> {
  await Promise.all(hostsOnDisk(data).map((name) => endGames(path.join(hostsFolder(data), name))));
}

/** After a start with more --hosts, the surplus would stay silent for ever, with servers that nothing replaces. */
export async function removeSurplusHosts(data: string, hosts: HostSettings[], api: Api): Promise<void> {
  const wanted = new Set(hosts.map(({ name }) => name));
  for (const name of hostsOnDisk(data).filter((each) => !wanted.has(each))) {
    const folder = path.join(hostsFolder(data), name);
    await endGames(folder);
    if (await api.find(`${HOSTS}/${name}`)) await api.request("DELETE", `${HOSTS}/${name}`);
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Whether the cluster has heard from every host in time. */
export function waitForHosts(hosts: HostSettings[], api: Api, signal: AbortSignal): Promise<boolean> {
  return comesTrue(async () => {
    const { items } = await api.get<ApiList<Host>>(HOSTS, { signal });
    const ready = new Set(items.filter(({ status }) => status?.state === "Ready").map(({ metadata }) => metadata.name));
    return hosts.every(({ name }) => ready.has(name));
  }, REGISTER_MS_MAX);
}
