import type { UsageView } from "../../../protocol/console-usage.js";
import type { Amounts, HostUsage, ServerUsage, Use } from "../../../protocol/usage.js";
import { choiceOf } from "../api/call.js";
import { readHostUsage, readServerUsage } from "../usage/read-usage.js";
import { pageOf, textIn, type DataRequest } from "./data-request.js";
import { SharedReads } from "./shared-reads.js";

interface Reading<Item> {
  items: Item[];
  at: number;
}

const KEPT_MS = 3000;
const ofHosts = new SharedReads<Reading<HostUsage>>(() => KEPT_MS);
const ofServers = new SharedReads<Reading<ServerUsage>>(() => KEPT_MS);

const timed = async <Item>(items: Promise<Item[]>): Promise<Reading<Item>> => ({ items: await items, at: Date.now() });

/** The largest come first, and those that could not be measured last. Items come sorted by name. */
async function viewOf<Item extends Use & { name: string; namespace?: string }>(
  request: DataRequest,
  { items, at }: Reading<Item>,
  sizeOf: (item: Item, of: keyof Amounts) => number,
): Promise<UsageView<Item>> {
  const order = choiceOf(request.query, "order", ["cpu", "memory", "name"]);
  const sources = items.map((item) => {
    const size = item.unknown ? -1 : sizeOf(item, order === "cpu" ? "cpuMillis" : "memoryBytes");
    return { namespace: item.namespace ?? "", name: item.name, item, size };
  });
  if (order !== "name") sources.sort((left, right) => right.size - left.size);
  const unknown = (
    await pageOf(
      request,
      sources,
      ({ item }) => item,
      ({ size }) => size < 0,
    )
  ).total;
  return { ...(await pageOf(request, sources, ({ item }) => item)), at, unknown };
}

export async function readHostsInUse(request: DataRequest): Promise<UsageView<HostUsage>> {
  const { context } = request;
  const reading = await ofHosts.get(context, "all", () => timed(readHostUsage(context)));
  return viewOf(request, reading, (host, of) => (host[of] ?? 0) / (host.machine?.[of] || 1));
}

export async function readServersInUse(request: DataRequest): Promise<UsageView<ServerUsage>> {
  const { context, identity } = request;
  const [namespace, fleet, host] = ["namespace", "fleet", "host"].map((name) => textIn(request, name) || undefined);
  if (namespace) context.authorize(identity, "list", "GameServer", namespace);
  const filter = { namespace, fleet, host };
  const reading = await ofServers.get(context, filter, () => timed(readServerUsage(context, filter)));
  return viewOf(request, reading, (server, of) => server[of] ?? 0);
}
