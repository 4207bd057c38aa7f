import { StadionError } from "../../../protocol/errors.js";
import {
  HOST_USAGE_PATH,
  serverUsagePath,
  type HostUsage,
  type ServerUsage,
  type UsageList,
  type Use,
} from "../../../protocol/usage.js";
import { connect } from "../../lib/api-client/api.js";
import { formatTable } from "../../lib/terminal/table.js";
import { note, print, warn } from "../../lib/terminal/terminal.js";
import type { ClientOptions } from "./options.js";
import { isData, printData } from "./output.js";
import { parseTargets } from "./targets.js";

export interface TopOptions extends ClientOptions {
  allNamespaces?: boolean;
  fleet?: string;
  host?: string;
  sortBy?: "cpu" | "memory";
}

type Amount = number | null | undefined;
type Column<Item> = [header: string, cell: (item: Item) => string];

const NAMED_MAX = 3;

function shown(amount: Amount, format: (amount: number) => string): string {
  if (amount === undefined) return "-";
  return amount === null ? "<unknown>" : format(amount);
}

const cpu = (amount: Amount): string => shown(amount, (millis) => `${Math.round(millis)}m`);
const memory = (amount: Amount): string => shown(amount, (bytes) => `${Math.ceil(bytes / 2 ** 20)}Mi`);
const percent = (part: Amount, whole = 1): string => shown(part, (some) => `${Math.round((100 * some) / whole)}%`);

const HOST_COLUMNS: Column<HostUsage>[] = [
  ["NAME", ({ name }) => name],
  ["SERVERS", ({ servers }) => String(servers)],
  ["CPU", ({ cpuMillis }) => cpu(cpuMillis)],
  ["CPU%", ({ cpuMillis, machine }) => percent(cpuMillis, machine?.cpuMillis)],
  ["CPU-GAMES", ({ games }) => cpu(games?.cpuMillis ?? null)],
  ["CPU-REQUESTS", ({ requests }) => cpu(requests.cpuMillis)],
  ["MEMORY", ({ memoryBytes }) => memory(memoryBytes)],
  ["MEMORY%", ({ memoryBytes, machine }) => percent(memoryBytes, machine?.memoryBytes)],
  ["MEMORY-GAMES", ({ games }) => memory(games?.memoryBytes ?? null)],
  ["MEMORY-REQUESTS", ({ requests }) => memory(requests.memoryBytes)],
];

const NAMESPACE_COLUMN: Column<ServerUsage> = ["NAMESPACE", ({ namespace }) => namespace];
const SERVER_COLUMNS: Column<ServerUsage>[] = [
  ["NAME", ({ name }) => name],
  ["STATE", ({ state }) => state],
  ["HOST", ({ host }) => host],
  ["CPU", ({ cpuMillis }) => cpu(cpuMillis)],
  ["CPU-REQUEST", ({ requests }) => cpu(requests.cpuMillis || undefined)],
  ["CPU-LIMIT", ({ limits }) => cpu(limits.cpuMillis)],
  ["THROTTLED", ({ throttled }) => percent(throttled)],
  ["MEMORY", ({ memoryBytes }) => memory(memoryBytes)],
  ["MEMORY-REQUEST", ({ requests }) => memory(requests.memoryBytes || undefined)],
  ["MEMORY-LIMIT", ({ limits }) => memory(limits.memoryBytes)],
];

function show<Item extends Use & { name: string }>(items: Item[], columns: Column<Item>[], options: TopOptions): void {
  const { sortBy, output } = options;
  const key = sortBy === "cpu" ? "cpuMillis" : "memoryBytes";
  if (sortBy) items.sort((left, right) => (right[key] ?? -1) - (left[key] ?? -1));
  if (isData(output)) return printData({ items }, output);
  if (output === "name") return items.forEach(({ name }) => print(name));
  if (items.length === 0) return note("Nothing that runs was found.");
  print(
    formatTable([columns.map(([header]) => header), ...items.map((item) => columns.map(([, cell]) => cell(item)))]),
  );
  for (const why of new Set(items.flatMap(({ unknown }) => unknown ?? []))) {
    const names = items.flatMap(({ name, unknown }) => (unknown === why ? name : []));
    const more = names.length > NAMED_MAX ? ` and ${names.length - NAMED_MAX} more` : "";
    warn(`the use of ${names.slice(0, NAMED_MAX).join(", ")}${more} is unknown, since ${why}`);
  }
}

export async function top(words: string[], options: TopOptions): Promise<void> {
  const [target, ...others] = parseTargets(words);
  const isOfHosts = target?.kind.kind === "Host";
  if ((!isOfHosts && target?.kind.kind !== "GameServer") || others.length > 0) {
    const remedy = "write hosts or gameservers, and at most one name. For a fleet, write gameservers --fleet NAME";
    throw new StadionError("Invalid", `"${words.join(" ")}" cannot be measured: ${remedy}`);
  }
  const { allNamespaces, fleet, host } = options;
  const name = target?.name;
  const api = await connect(options);
  async function read<Item extends Use>(path: string, query: Record<string, string | undefined>): Promise<Item[]> {
    const { items } = await api.get<UsageList<Item>>(path, { query });
    if (name === undefined || items.length > 0) return items;
    const problem = isOfHosts ? `there is no host "${name}"` : `no server "${name}" is running`;
    throw new StadionError("NotFound", `${problem}: see \`stadion get ${isOfHosts ? "hosts" : "gameservers"}\``);
  }
  if (isOfHosts) return show(await read<HostUsage>(HOST_USAGE_PATH, { name: name ?? host }), HOST_COLUMNS, options);
  const path = serverUsagePath(allNamespaces ? undefined : api.namespace);
  const columns = allNamespaces ? [NAMESPACE_COLUMN, ...SERVER_COLUMNS] : SERVER_COLUMNS;
  show(await read<ServerUsage>(path, { name, fleet, host }), columns, options);
}
