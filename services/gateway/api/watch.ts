import { setTimeout as sleep } from "node:timers/promises";
import type { RecordOf } from "../../../protocol/records/index.js";
import { expired } from "../http/status.js";
import type { History } from "../read-model/history.js";
import { rowKey, scan, type Entry, type Row, type SetRecord } from "../read-model/table.js";
import { flagOf, hidesSecrets, wholeNumberOf, type Call } from "./call.js";
import { filterOf, render, setIn, tableOf, type Filter } from "./collection.js";
import { formOf } from "./forms.js";
import { snapshotAt } from "./list.js";
import { checkWatchOptions } from "./list-options.js";
import { LineCache } from "./line-cache.js";
import { openStream, Slices } from "./streaming.js";

const BOOKMARK_MS = 5000;
/** After a write, the changes of the next this many milliseconds are batched into one write. */
const GATHER_MS = 25;
const INITIAL_EVENTS_END = { "k8s.io/initial-events-end": "true" };

const lineCache = new LineCache();

interface VisibleChange {
  type: "ADDED" | "MODIFIED" | "DELETED";
  row: Row;
  set: SetRecord | undefined;
}

/** What a change looks like through a filter: an object that starts or stops matching is added or deleted. */
function throughFilter(
  filter: Filter,
  { before, after, set }: Omit<Entry<Row>, "version">,
  setBefore = set,
): VisibleChange | undefined {
  const wasSeen = before !== undefined && filter.matches(before, setBefore);
  if (after && filter.matches(after, set)) return { type: wasSeen ? "MODIFIED" : "ADDED", row: after, set };
  return wasSeen ? { type: "DELETED", row: before, set: setBefore } : undefined;
}

/** Yields undefined for each row that it passes over, so that the caller can yield in a long scan. */
function* visibleChanges(filter: Filter, entry: Entry<Row>): Generator<VisibleChange | undefined, void, void> {
  const { relabel, set } = entry;
  if (!relabel || !set) return yield throughFilter(filter, entry);
  for (const server of scan(relabel.servers, filter.prefix || rowKey(set.namespace, ""))) {
    const isMember = server.namespace === set.namespace && (server as RecordOf<"GameServer">).data.set === set.name;
    yield isMember ? throughFilter(filter, { before: server, after: server, set }, relabel.setBefore) : undefined;
  }
}

function resumePosition(history: History<Entry<Row>>, version: number): number | undefined {
  const position = history.positionAfter(version);
  if (position === undefined) return undefined;
  // A set's servers are all relabelled at one version, and the last watch may have broken off among them.
  const last = history.at(position - 1);
  return last?.relabel && last.version === version ? position - 1 : position;
}

function nextEntry(history: History<Entry<Row>>, signal: AbortSignal, waitMsMax: number): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = history.onNext(wake);
    const timer = setTimeout(wake, waitMsMax);
    signal.addEventListener("abort", wake);
  });
}

export async function serveWatch(call: Call): Promise<void> {
  const { kind, query } = call;
  const { store } = call.context.model;
  const { history } = tableOf(store, kind);
  checkWatchOptions(call);
  const [filter, form] = [filterOf(call), formOf(call)];
  const from = wholeNumberOf(query, "resourceVersion") || undefined;
  const wantsInitialEnd = flagOf(query, "sendInitialEvents");
  const wantsInitial = query.has("sendInitialEvents") ? wantsInitialEnd : from === undefined;
  const wantsBookmarks = flagOf(query, "allowWatchBookmarks");
  const timeoutMs = (wholeNumberOf(query, "timeoutSeconds") || Infinity) * 1000;

  let snapshot = wantsInitial ? snapshotAt(store, kind, store.version) : undefined;
  let position: number | undefined = history.end;
  if (!snapshot && from !== undefined) position = from > store.version ? undefined : resumePosition(history, from);

  const stream = openStream(call, "application/json", timeoutMs);
  const slices = new Slices(call.response);
  const lineOf = (type: string, object: object): string => `${JSON.stringify({ type, object })}\n`;
  const send = (type: string, object: object): void => slices.add(lineOf(type, object));
  const sendChange = (entry: Entry<Row>, { type, row, set }: VisibleChange): void => {
    const renderLine = (): string => {
      const resource = render(call, row, set);
      // A client resumes from the last version that it saw, which must be that of the change.
      resource.metadata.resourceVersion = String(entry.version);
      return lineOf(type, form.single(resource));
    };
    const variant = `${type} ${kind.apiVersion} ${entry.version} ${hidesSecrets(call)}`;
    slices.add(form.isWhole ? lineCache.lineOf(entry.relabel ? row : entry, variant, renderLine) : renderLine());
  };
  const sendBookmark = (version: number, annotations?: object): void =>
    send("BOOKMARK", form.bookmark({ resourceVersion: String(version), annotations }));
  const flushAndYield = async (): Promise<boolean> => {
    await slices.flush();
    return stream.isOpen();
  };

  if (snapshot) {
    for (const row of scan(snapshot.rows, filter.prefix)) {
      const set = setIn(snapshot.sets, row);
      if (filter.matches(row, set)) send("ADDED", form.single(render(call, row, set)));
      if (slices.isDue() && !(await flushAndYield())) return slices.end();
    }
    if (wantsInitialEnd) sendBookmark(snapshot.version, INITIAL_EVENTS_END);
    // A watch may last for days, and would keep every object as it was at the start.
    // eslint-disable-next-line no-useless-assignment
    snapshot = undefined;
  }

  let bookmarkAt = performance.now() + BOOKMARK_MS;
  while (stream.isOpen()) {
    if (position === undefined || position < history.start || !history.isOpen()) {
      send("ERROR", expired("too old resource version: list again, and watch from the list's version").toStatus());
      return slices.end();
    }
    for (let entry = history.at(position); entry; entry = history.at(++position)) {
      for (const visibleChange of visibleChanges(filter, entry)) {
        if (visibleChange) sendChange(entry, visibleChange);
        if (slices.isDue() && !(await flushAndYield())) return slices.end();
      }
    }
    if (position === history.end && performance.now() >= bookmarkAt) {
      if (wantsBookmarks) sendBookmark(store.version);
      bookmarkAt = performance.now() + BOOKMARK_MS;
    }
    await slices.flush(async () => {
      await sleep(GATHER_MS);
      const isIdle = position === history.end && history.isOpen() && !stream.signal.aborted;
      if (isIdle) await nextEntry(history, stream.signal, bookmarkAt - performance.now());
    });
  }
  if (wantsBookmarks && position === history.end && history.isOpen()) sendBookmark(store.version);
  slices.end();
}
