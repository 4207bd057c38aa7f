import { sendJson } from "../http/messages.js";
import { expired } from "../http/status.js";
import type { Snapshot } from "../read-model/kept-snapshots.js";
import type { Store } from "../read-model/store.js";
import { rowKey, scan, type Row } from "../read-model/table.js";
import type { Call } from "./call.js";
import { filterOf, render, renderNow, setIn, tableOf } from "./collection.js";
import { notFound } from "./errors.js";
import { formOf, type Form } from "./forms.js";
import { continueToken, limitOf, namedVersion, startOf } from "./list-options.js";
import { Slices } from "./streaming.js";
import type { ServedKind } from "./views/view.js";

/** A view with rows of its own shares no snapshot with its source. */
const keyOf = ({ kind, view }: ServedKind): string => (view?.table ? view.kind : kind);

function keepSnapshot(store: Store, kind: ServedKind, snapshot: Snapshot): void {
  const sets = kind.kind === "GameServer" ? [store.table("GameServerSet")] : [];
  store.snapshots.keep(keyOf(kind), snapshot, [tableOf(store, kind), ...sets]);
}

export function snapshotAt(store: Store, kind: ServedKind, version: number): Snapshot {
  const kept = store.snapshots.find(keyOf(kind), version);
  if (kept) return kept;
  const setTable = store.table("GameServerSet");
  const rows = version <= store.version ? tableOf(store, kind).snapshotAt(version) : undefined;
  const sets = kind.kind === "GameServer" ? setTable.snapshotAt(version) : setTable.rows;
  if (!rows || !sets) throw expired(`the list at version ${version} is no longer kept: list again from the start`);
  return { version, rows, sets };
}

export interface Page {
  snapshot: Snapshot;
  /** Undefined stands for each row that is passed over, so that the caller can yield in a long scan. */
  rows(): Generator<Row | undefined, void, void>;
  /** Known once `rows` has run to its end. */
  next?: string;
}

/** The rows that a request's selectors and list options name. */
export function pageOf(call: Call): Page {
  const { store } = call.context.model;
  const [filter, limit, { version, after }] = [filterOf(call), limitOf(call), startOf(call)];
  const snapshot = snapshotAt(store, call.kind, version);
  const page: Page = {
    snapshot,
    *rows() {
      let [count, lastKey] = [0, ""];
      for (const row of scan(snapshot.rows, filter.prefix, after)) {
        const isMatch = filter.matches(row, setIn(snapshot.sets, row));
        if (isMatch && count++ === limit) {
          page.next = continueToken({ version, after: lastKey });
          return keepSnapshot(store, call.kind, snapshot);
        }
        if (isMatch) lastKey = rowKey(row.namespace, row.name);
        yield isMatch ? row : undefined;
      }
    },
  };
  return page;
}

export async function sendPage(call: Call, page: Page, form: Form): Promise<void> {
  const { response } = call;
  const { version, sets } = page.snapshot;
  response.writeHead(200, { "Content-Type": "application/json" });
  const slices = new Slices(response);
  slices.add(`${JSON.stringify(form.head).slice(0, -1)},"${form.itemsKey}":[`);
  let count = 0;
  for (const row of page.rows()) {
    if (slices.isDue()) await slices.flush();
    if (response.destroyed) return;
    if (row) slices.add(`${count++ > 0 ? "," : ""}${JSON.stringify(form.item(render(call, row, setIn(sets, row))))}`);
  }
  slices.add(`],"metadata":${JSON.stringify({ resourceVersion: String(version), continue: page.next })}}\n`);
  slices.end();
}

export function serveList(call: Call): Promise<void> {
  return sendPage(call, pageOf(call), formOf(call));
}

export function serveGet(call: Call): void {
  const { kind, namespace, name, context } = call;
  namedVersion(call);
  const row = tableOf(context.model.store, kind).get(namespace, name);
  if (!row || kind.view?.has?.(row) === false) throw notFound(kind, name);
  sendJson(call.response, 200, formOf(call).single(renderNow(call, row)));
}
