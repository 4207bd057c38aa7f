import { formatAge } from "../../../protocol/resources/durations.js";
import type { KubeEvent } from "../../../protocol/resources/index.js";
import { connect, type Api, type ApiList } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { printList, printObject } from "./output.js";
import { Columns } from "../../lib/terminal/table.js";
import { kindOf, parseTarget, pathOf } from "./targets.js";
import { note, print } from "../../lib/terminal/terminal.js";
import { watch } from "./watch.js";

export interface EventsOptions extends ClientOptions {
  for?: string;
  warnings?: boolean;
  allNamespaces?: boolean;
  watch?: boolean;
}

export async function events(words: string[], options: EventsOptions): Promise<void> {
  const about = options.for ? [options.for] : words;
  const target = about.length > 0 ? parseTarget(about) : undefined;
  const api = await connect(options);
  const everywhere = options.allNamespaces || target?.kind.namespaced === false;
  const path = pathOf(kindOf("events"), everywhere ? undefined : api.namespace);
  const fields = [target && aboutSelector(target.kind.kind, target.name), options.warnings && "type=Warning"];
  const query = { fieldSelector: fields.filter(Boolean).join(",") };
  const list = await api.get<ApiList<KubeEvent>>(path, { query });
  const items = oldestFirst(list.items);

  const { output } = options;
  const isTable = output === undefined || output === "wide";
  const columns = new Columns();
  const row = (namespace: string, cells: string[]): string[] => (options.allNamespaces ? [namespace, ...cells] : cells);
  const rowOf = (event: KubeEvent): string[] => {
    const { kind, name, namespace = "" } = event.involvedObject;
    return row(namespace, [ageOfEvent(event), event.type, event.reason, `${kind}/${name}`, event.message]);
  };
  const header = row("NAMESPACE", ["LAST SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE"]);
  if (!isTable) printList(items, output);
  else if (items.length > 0 || options.watch) print(columns.format([header, ...items.map(rowOf)]));
  else note(everywhere ? "No events found." : `No events found in ${api.namespace} namespace.`);

  if (!options.watch) return;
  for await (const { type, object } of watch<KubeEvent>(api, path, { query }, list.metadata.resourceVersion)) {
    if (type === "DELETED") continue;
    if (output === "yaml") print("---");
    if (isTable) print(columns.format([rowOf(object)]));
    else printObject(object, output);
  }
}

export async function eventsAbout(api: Api, kind: string, name: string, namespace?: string): Promise<KubeEvent[]> {
  const query = { fieldSelector: aboutSelector(kind, name) };
  return oldestFirst((await api.get<ApiList<KubeEvent>>(pathOf(kindOf("events"), namespace), { query })).items);
}

export function ageOfEvent(event: KubeEvent): string {
  const age = formatAge(Date.now() - timeOf(event));
  return (event.count ?? 1) > 1 ? `${age} (x${event.count})` : age;
}

function aboutSelector(kind: string, name: string): string {
  return `involvedObject.kind=${kind},involvedObject.name=${name}`;
}

function timeOf(event: KubeEvent): number {
  return Date.parse(event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp ?? "");
}

/** Timestamps have whole seconds; versions give the order within one. */
function oldestFirst(items: KubeEvent[]): KubeEvent[] {
  const versionOf = (event: KubeEvent): number => Number(event.metadata.resourceVersion);
  return items.toSorted((a, b) => timeOf(a) - timeOf(b) || versionOf(a) - versionOf(b));
}
