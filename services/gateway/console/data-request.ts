import { shown } from "../../../protocol/resources/index.js";
import { TimeSlice } from "../../lib/system/time-slices.js";
import type { Identity } from "../access.js";
import type { GatewayContext } from "../context.js";
import { badRequest } from "../http/status.js";
import type { FleetTrends } from "./fleet-trends.js";
import type { PulseMonitor } from "./pulse.js";
import type { Page } from "../../../protocol/console.js";

/** What the console follows while no page is open too. */
export interface Observers {
  trends: FleetTrends;
  pulse: PulseMonitor;
}

/** One request for data, by a caller who has signed in. */
export interface DataRequest extends Observers {
  context: GatewayContext;
  identity: Identity;
  query: URLSearchParams;
}

const PAGE_ROWS_MAX = 200;

export function textIn({ query }: DataRequest, name: string): string {
  return query.get(name) ?? "";
}

export function numberIn(request: DataRequest, name: string, fallback: number, max: number): number {
  const text = textIn(request, name);
  if (text === "") return fallback;
  if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
  throw badRequest(`${name} is ${shown(text)}: use a whole number up to ${max}`);
}

/** Hosts and shards have no namespace, and everybody may see them. */
export function maySee({ identity: { namespaces } }: DataRequest, namespace: string): boolean {
  return namespace === "" || namespaces === undefined || namespaces.includes(namespace);
}

export async function visit<Row>(rows: Iterable<Row>, each: (row: Row) => void): Promise<void> {
  const slice = new TimeSlice();
  for (const row of rows) {
    each(row);
    if (slice.isOver()) await slice.next();
  }
}

/** The rows that the caller may see and whose name holds `q`. Past the end, it gives the last page. */
export async function pageOf<Source extends { namespace: string; name: string }, Row>(
  request: DataRequest,
  sources: Iterable<Source>,
  rowOf: (source: Source) => Row,
  matches: (source: Source) => boolean = () => true,
): Promise<Page<Row>> {
  const limit = numberIn(request, "limit", 50, PAGE_ROWS_MAX) || 1;
  const wanted = numberIn(request, "offset", 0, Number.MAX_SAFE_INTEGER);
  const search = textIn(request, "q").trim().toLowerCase();
  const found: Source[] = [];
  await visit(sources, (source) => {
    if (matches(source) && maySee(request, source.namespace) && source.name.includes(search)) found.push(source);
  });
  const offset = wanted < found.length ? wanted : Math.max(0, Math.ceil(found.length / limit) - 1) * limit;
  return { rows: found.slice(offset, offset + limit).map(rowOf), total: found.length, offset };
}
