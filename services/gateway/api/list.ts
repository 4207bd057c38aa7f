import { sendJson } from "../http/messages.js";
import { badRequest, expired } from "../http/status.js";
import type { Snapshot } from "../read-model/kept-snapshots.js";
import type { Store } from "../read-model/store.js";
import { rowKey, scan } from "../read-model/table.js";
import { wholeNumberOf, type Call } from "./call.js";
import { filterOf, render, renderNow, setIn, tableOf } from "./collection.js";
import { notFound } from "./errors.js";
import { formOf } from "./forms.js";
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

function readContinueToken(token: string): { version: number; after: string } {
  const [, version, after] = /^(\d{1,16}) (.+)$/.exec(Buffer.from(token, "base64url").toString()) ?? [];
  if (after === undefined) throw badRequest("continue is not a token from an earlier page: list again from the start");
  return { version: Number(version), after };
}

function startOf({ query, context }: Call): { version: number; after: string } {
  const token = query.get("continue");
  if (token) return readContinueToken(token);
  const exact = query.get("resourceVersionMatch") === "Exact" ? wholeNumberOf(query, "resourceVersion") : undefined;
  return { version: exact ?? context.model.store.version, after: "" };
}

export async function serveList(call: Call): Promise<void> {
  const { kind, response } = call;
  const { store } = call.context.model;
  const [filter, form] = [filterOf(call), formOf(call)];
  const limit = wholeNumberOf(call.query, "limit") || Infinity;
  const { version, after } = startOf(call);
  const snapshot = snapshotAt(store, kind, version);

  response.writeHead(200, { "Content-Type": "application/json" });
  const slices = new Slices(response);
  slices.add(`${JSON.stringify(form.head).slice(0, -1)},"${form.itemsKey}":[`);
  let count = 0;
  let lastKey = "";
  let next: string | undefined;
  for (const row of scan(snapshot.rows, filter.prefix, after)) {
    if (slices.isDue()) await slices.flush();
    if (response.destroyed) return;
    const set = setIn(snapshot.sets, row);
    if (!filter.matches(row, set)) continue;
    if (count === limit) {
      next = Buffer.from(`${version} ${lastKey}`).toString("base64url");
      keepSnapshot(store, kind, snapshot);
      break;
    }
    slices.add(`${count++ > 0 ? "," : ""}${JSON.stringify(form.item(render(call, row, set)))}`);
    lastKey = rowKey(row.namespace, row.name);
  }
  slices.add(`],"metadata":${JSON.stringify({ resourceVersion: String(version), continue: next })}}\n`);
  slices.end();
}

export function serveGet(call: Call): void {
  const { kind, namespace, name, context } = call;
  const row = tableOf(context.model.store, kind).get(namespace, name);
  if (!row || kind.view?.has?.(row) === false) throw notFound(kind, name);
  sendJson(call.response, 200, formOf(call).single(renderNow(call, row)));
}
