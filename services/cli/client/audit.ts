import { auditOnlyKind, auditPath, CLUSTER_KIND, type AuditItem, type AuditPage } from "../../../protocol/audit.js";
import { StadionError } from "../../../protocol/errors.js";
import type { ShownGap } from "../../../protocol/messages/index.js";
import { connect, type Api } from "../../lib/api-client/api.js";
import { Columns } from "../../lib/terminal/table.js";
import { note, print, warn } from "../../lib/terminal/terminal.js";
import type { ClientOptions } from "./options.js";
import { isData, printData } from "./output.js";
import { parseTargets } from "./targets.js";

export interface AuditOptions extends ClientOptions {
  since?: string;
  limit?: number;
  allNamespaces?: boolean;
}

const PAGE = 1000;
const HEADER = ["TIME", "BY", "VERB", "NAMESPACE", "OBJECT", "SUMMARY"];

interface Subject {
  kind?: string;
  name?: string;
  isClusterWide: boolean;
}

function subjectOf(words: string[]): Subject {
  if (words.length === 0) return { isClusterWide: false };
  const [first = "", name, ...more] = words.flatMap((word) => word.split("/"));
  const kind = auditOnlyKind(first);
  if (kind && more.length === 0) return { kind, name, isClusterWide: kind === CLUSTER_KIND };
  const [target, ...others] = parseTargets(words);
  if (target && others.length === 0)
    return { kind: target.kind.kind, name: target.name, isClusterWide: !target.kind.namespaced };
  throw new StadionError("Invalid", `"${words.join(" ")}" names several things: write KIND or KIND NAME, or nothing`);
}

async function* readPages(api: Api, subject: Subject, options: AuditOptions): AsyncGenerator<AuditPage> {
  const { kind, name, isClusterWide } = subject;
  const path = auditPath(options.allNamespaces || isClusterWide ? undefined : api.namespace);
  // Hosts and credentials are in no namespace, and somebody who has named none wants to see those too.
  const filter = { kind, name, since: options.since, clusterWide: options.namespace ? undefined : "true" };
  let [left, next] = [options.limit || Infinity, undefined as string | undefined];
  do {
    const query = { ...filter, limit: String(Math.min(PAGE, left)), continue: next };
    const page = await api.get<AuditPage>(path, { query });
    yield page;
    [left, next] = [left - page.items.length, page.metadata.continue];
  } while (next && left > 0);
}

function rowOf({ at, by, verb, kind, namespace, name, summary }: AuditItem): string[] {
  return [at.replace(/\.\d+Z$/, "Z"), by, verb, namespace || "-", `${kind}/${name}`, summary];
}

export async function audit(words: string[], options: AuditOptions): Promise<void> {
  const { output } = options;
  if (output === "name") throw new StadionError("Invalid", "an audit entry has no name: use -o json or -o yaml");
  const subject = subjectOf(words);
  const [items, gaps, columns] = [[] as AuditItem[], new Map<string, ShownGap>(), new Columns()];
  let printed = 0;
  for await (const page of readPages(await connect(options), subject, options)) {
    if (isData(output)) items.push(...page.items);
    else if (page.items.length > 0) print(columns.format([...(printed ? [] : [HEADER]), ...page.items.map(rowOf)]));
    printed += page.items.length;
    for (const gap of page.gaps ?? []) gaps.set(gap.message, gap);
  }
  if (isData(output)) printData({ items, gaps: gaps.size > 0 ? [...gaps.values()] : undefined }, output);
  else if (printed === 0) note("No audit entries found.");
  for (const message of gaps.keys()) warn(message);
}
