import { StadionError } from "../../../protocol/errors.js";
import type { ObjectMeta, ResourceKind } from "../../../protocol/resources/index.js";
import { connect, type Api, type ApiList } from "../../lib/api-client/api.js";
import { matchQuery, readMatches } from "./match-list.js";
import type { MatchOptions } from "./match-options.js";
import type { ClientOptions } from "./options.js";
import { printList, printObject, type ApiObject } from "./output.js";
import { Columns } from "../../lib/terminal/table.js";
import { parseTargets, pathOf, type Target } from "./targets.js";
import { note, print } from "../../lib/terminal/terminal.js";
import { watch } from "./watch.js";

export interface GetOptions extends ClientOptions, MatchOptions {
  selector?: string;
  fieldSelector?: string;
  allNamespaces?: boolean;
  watch?: boolean;
  showLabels?: boolean;
  headers: boolean;
}

/** The gateway chooses the columns, so that they are the ones that kubectl shows. */
interface Table {
  metadata?: { resourceVersion?: string };
  columnDefinitions: { name: string; priority?: number }[];
  rows?: { cells: (string | number | boolean | null)[]; object: { metadata: ObjectMeta } }[];
}
const AS_TABLE = { accept: "application/json;as=Table;v=v1;g=meta.k8s.io" };

export async function get(words: string[], options: GetOptions): Promise<void> {
  const targets = parseTargets(words);
  const hasNames = targets.some((target) => target.name !== undefined);
  if (hasNames && (options.selector || options.fieldSelector || options.allNamespaces)) {
    throw new StadionError("Invalid", "a name cannot be combined with -l, --field-selector or -A: leave one out");
  }
  if (options.watch && targets.length > 1) throw new StadionError("Invalid", "-w follows one kind, or one object");
  const api = await connect(options);
  const { output } = options;
  if (output === undefined || output === "wide") return getTables(api, targets, options);

  const replies = await Promise.all(
    targets.map((target) => read<ApiObject | ApiList<ApiObject>>(api, target, options)),
  );
  const objects = replies.flatMap((reply) => ("items" in reply ? reply.items : [reply]));
  const [target] = targets;
  if (!options.watch || !target) {
    return hasNames && objects.length === 1 ? printObject(objects[0]!, output) : printList(objects, output);
  }
  let printed = 0;
  const printNext = (object: ApiObject): void => {
    if (output === "yaml" && printed++ > 0) print("---");
    printObject(object, output);
  };
  objects.forEach(printNext);
  const changes = changesOf<ApiObject>(api, target, options, replies[0]?.metadata.resourceVersion);
  for await (const { object } of changes) printNext(object);
}

async function getTables(api: Api, targets: Target[], options: GetOptions): Promise<void> {
  const tables = await Promise.all(targets.map((target) => read<Table>(api, target, options, AS_TABLE)));
  const kinds = [...new Set(targets.map((target) => target.kind))];
  const columns = new Columns();
  const blocks = kinds.flatMap((kind) => {
    const ofKind = tables.filter((_, index) => targets[index]?.kind === kind);
    const layout = layoutOf(kind, ofKind[0]!, options, kinds.length > 1);
    const rows = ofKind.flatMap(layout.rows);
    if (rows.length === 0 && !options.watch) return [];
    return [(options.watch ? columns : new Columns()).format([...(options.headers ? [layout.header] : []), ...rows])];
  });
  if (blocks.join("") !== "") print(blocks.join("\n\n"));
  else if (!options.watch) note(nothingFound(api, kinds, options.allNamespaces));

  const [target, table] = [targets[0], tables[0]];
  if (!options.watch || !target || !table) return;
  const layout = layoutOf(target.kind, table, options, false);
  for await (const { object } of changesOf<Table>(api, target, options, table.metadata?.resourceVersion, AS_TABLE)) {
    print(columns.format(layout.rows(object)));
  }
}

export function nothingFound(api: Api, kinds: ResourceKind[], allNamespaces?: boolean): string {
  const isScoped = !allNamespaces && kinds.some((kind) => kind.namespaced);
  return isScoped ? `No resources found in ${api.namespace} namespace.` : "No resources found";
}

interface Layout {
  header: string[];
  rows: (table: Table) => string[][];
}

function layoutOf(kind: ResourceKind, first: Table, options: GetOptions, showsKind: boolean): Layout {
  const isShown = first.columnDefinitions.map(({ priority }) => options.output === "wide" || !priority);
  const line = (namespace: string, cells: string[], labels: string): string[] => [
    ...(options.allNamespaces && kind.namespaced ? [namespace] : []),
    ...cells.filter((_, column) => isShown[column]),
    ...(options.showLabels ? [labels] : []),
  ];
  const prefix = showsKind ? `${[kind.kind.toLowerCase(), kind.group].filter(Boolean).join(".")}/` : "";
  const names = first.columnDefinitions.map(({ name }) => name.toUpperCase());
  return {
    header: line("NAMESPACE", names, "LABELS"),
    rows: (table) =>
      (table.rows ?? []).map(({ cells, object: { metadata } }) => {
        const texts = cells.map((cell, column) => (names[column] === "NAME" ? prefix : "") + String(cell ?? ""));
        return line(metadata.namespace ?? "", texts, pairsOf(metadata.labels).join(",") || "<none>");
      }),
  };
}

export function pairsOf(labels: Record<string, string> = {}, separator = "="): string[] {
  return Object.keys(labels)
    .sort()
    .map((key) => `${key}${separator}${labels[key]}`);
}

function read<Reply>(api: Api, target: Target, options: GetOptions, headers?: Record<string, string>): Promise<Reply> {
  const path = pathOf(target.kind, options.allNamespaces ? undefined : api.namespace, target.name);
  const request = { headers, query: { labelSelector: options.selector, fieldSelector: options.fieldSelector } };
  const isPaged = target.kind.kind === "Match" && target.name === undefined;
  return isPaged ? readMatches(api, path, request, options) : api.get(path, request);
}

async function* changesOf<Item>(
  api: Api,
  { kind, name }: Target,
  options: GetOptions,
  version: string | undefined,
  headers?: Record<string, string>,
): AsyncGenerator<{ object: Item }> {
  const path = pathOf(kind, options.allNamespaces ? undefined : api.namespace);
  const fieldSelector = name === undefined ? options.fieldSelector : `metadata.name=${name}`;
  const ofMatches = kind.kind === "Match" && name === undefined && matchQuery(options);
  const query = { labelSelector: options.selector, fieldSelector, ...ofMatches };
  yield* watch<Item>(api, path, { headers, query }, version);
}
