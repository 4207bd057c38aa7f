/** Asks hosts what they and their servers use, and sets that beside what the records request. */
import { setTimeout as sleep } from "node:timers/promises";
import { isFailure } from "../../../protocol/errors.js";
import { usageReplySchema, type UsageReply, type UsageRequest } from "../../../protocol/messages/host-usage.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { PodSpec } from "../../../protocol/resources/pod.js";
import { resourceLimits, resourceRequests } from "../../../protocol/resources/pod-requests.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import type { Amounts, HostUsage, ServerUsage, Use } from "../../../protocol/usage.js";
import { specOf } from "../../../protocol/views/game-server.js";
import { ask } from "../../lib/bus/index.js";
import type { GatewayContext } from "../context.js";

type Context = Pick<GatewayContext, "nats" | "model">;
type Server = RecordOf<"GameServer">;
/** Text says why there is none. */
type Reading = UsageReply | string;

/** "Now", for a person. A page that asks every few seconds is answered without a wait. */
const RECENT_MS = 6000;
/** A scrape must end in time though a host hangs. */
const ANSWER_MS = 4000;

export interface UsageFilter {
  /** Absent means all of them. */
  namespace?: string;
  name?: string;
  fleet?: string;
  host?: string;
}

const unknown = (why: string): Use => ({ cpuMillis: null, memoryBytes: null, unknown: why });
const compare = (left: string, right: string): number => Number(left > right) - Number(left < right);

async function askHost({ nats, model }: Context, name: string, request: UsageRequest): Promise<Reading> {
  const host = model.get("Host", "", name);
  if (host?.data.status.runtime === "simulated") return "a simulated host runs no process";
  if (host?.state !== "Ready" && host?.state !== "Silent") return `the host is ${host?.state ?? "gone"}`;
  const reply = await Promise.race([
    ask<object>(nats, subjects.toHost(name, hostTopics.usage), request, "the host"),
    sleep(ANSWER_MS, undefined, { ref: false }),
  ]);
  if (reply && !isFailure(reply)) return usageReplySchema.safeParse(reply).data ?? "the host's answer is invalid";
  if (reply && reply.error.code !== "Unavailable") return `the host could not measure it: ${reply.error.message}`;
  return "the host did not answer: its agent is away, busy, or older than `stadion top`";
}

export async function askHosts(
  context: Context,
  names: Iterable<string>,
  request: UsageRequest,
): Promise<Map<string, Reading>> {
  const asked = [...new Set(names)].map(async (name) => [name, await askHost(context, name, request)] as const);
  return new Map(await Promise.all(asked));
}

/** The servers of a set share one template. */
const sizes = new WeakMap<PodSpec, Pick<ServerUsage, "requests" | "limits">>();

function sizeOf({ model }: Context, server: Server): Pick<ServerUsage, "requests" | "limits"> {
  const pod = specOf(server, model.setOf(server)).template.spec;
  const size = sizes.get(pod) ?? { requests: resourceRequests(pod), limits: resourceLimits(pod) };
  sizes.set(pod, size);
  return size;
}

export function sum(all: Amounts[]): Required<Amounts> {
  const of = (key: keyof Amounts): number => all.reduce((total, each) => total + (each[key] ?? 0), 0);
  return { cpuMillis: of("cpuMillis"), memoryBytes: of("memoryBytes") };
}

export async function readHostUsage(context: Context, name?: string): Promise<HostUsage[]> {
  const hosts = [...context.model.list("Host")].filter((host) => name === undefined || host.name === name);
  const onHosts = new Map(hosts.map((host) => [host.name, [] as ReturnType<typeof sizeOf>[]]));
  for (const server of context.model.list("GameServer"))
    if (!server.data.ended) onHosts.get(server.data.host ?? "")?.push(sizeOf(context, server));
  const readings = await askHosts(context, onHosts.keys(), { windowMs: RECENT_MS });
  const items = hosts.map((host): HostUsage => {
    const [reading = "", servers = []] = [readings.get(host.name), onHosts.get(host.name)];
    const { cpuMillis, memoryBytes } = host.data.status.capacity;
    return {
      name: host.name,
      ...(typeof reading === "string"
        ? unknown(reading)
        : { ...reading.used, machine: reading.machine, games: sum(reading.fleets.map(({ used }) => used)) }),
      capacity: { cpuMillis, memoryBytes },
      requests: sum(servers.map(({ requests }) => requests)),
      limits: sum(servers.map(({ limits }) => limits)),
      servers: servers.length,
    };
  });
  return items.sort((left, right) => compare(left.name, right.name));
}

export async function readServerUsage(context: Context, filter: UsageFilter): Promise<ServerUsage[]> {
  const servers = [...context.model.list("GameServer", filter.namespace)].flatMap((server) => {
    const { name, namespace, pool, state, data } = server;
    const { host, startedAt, ended, meta } = data;
    if (host === undefined || startedAt === undefined || ended) return [];
    if ((filter.name ?? name) !== name || (filter.fleet ?? pool) !== pool || (filter.host ?? host) !== host) return [];
    return {
      uid: meta.uid,
      item: { name, namespace, fleet: pool || undefined, host, state, ...sizeOf(context, server) },
    };
  });
  const hosts = servers.map(({ item }) => item.host);
  const readings = await askHosts(context, hosts, { windowMs: RECENT_MS, withServers: true });
  const items = servers.map(({ uid, item }): ServerUsage => {
    const reading = readings.get(item.host) ?? "";
    if (typeof reading === "string") return { ...item, ...unknown(reading) };
    return {
      ...item,
      ...(reading.servers?.[uid] ??
        unknown("its host found no process of it, or got no figures from its container engine")),
    };
  });
  return items.sort((left, right) => compare(left.namespace, right.namespace) || compare(left.name, right.name));
}
