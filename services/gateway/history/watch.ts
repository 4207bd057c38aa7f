/** A watch of matches follows the journal, where each begins on its server and ends as a pending entry. */
import { setTimeout as sleep } from "node:timers/promises";
import { StadionError } from "../../../protocol/errors.js";
import type { PendingRecord, RecordOf } from "../../../protocol/records/index.js";
import type { Match } from "../../../protocol/resources/index.js";
import { runningMatchOf } from "../../../protocol/views/match.js";
import { flagOf, shownTo, wholeNumberOf, type Call } from "../api/call.js";
import { formOf } from "../api/forms.js";
import { openStream, Slices } from "../api/streaming.js";
import { badRequest, expired } from "../http/status.js";
import type { Entry } from "../read-model/table.js";
import { passes, type MatchFilter } from "./matches.js";
import { matchFilterOf } from "./query.js";
import { mayHaveRival, subjectOf } from "./records.js";
import { PAGE } from "./routes.js";

const BOOKMARK_MS = 5000;
const GATHER_MS = 50;

interface MatchChange {
  before?: Match;
  after?: Match;
}

const withOutcome = (match: Match, outcome: "Running" | "HostLost"): Match => ({
  ...match,
  status: { ...match.status, outcome, endedAt: undefined },
});

function changeOnServer({ before, after, set }: Entry<RecordOf<"GameServer">>): MatchChange {
  const match = after && runningMatchOf(after, set);
  if (!match || !before || before.data.match?.id !== after.data.match?.id) return { after: match };
  return { before: runningMatchOf(before, set) ?? withOutcome(match, "HostLost"), after: match };
}

async function changeInBacklog(call: Call, filter: MatchFilter, { after }: Entry<PendingRecord>): Promise<MatchChange> {
  const { history, options } = call.context;
  const entry = after?.data.entry;
  if (entry?.type !== "match" && entry?.type !== "files") return {};
  const { namespace, name } = subjectOf(entry);
  if ((filter.namespace || namespace) !== namespace || (filter.name || name) !== name) return {};
  if (entry.type === "match" && !mayHaveRival(entry.match, options.journal.era))
    return { before: withOutcome(entry.match, "Running"), after: entry.match };
  const record = await history.matches.get(namespace, name);
  return { before: record && (entry.type === "files" ? record : withOutcome(record, "Running")), after: record };
}

export async function serveMatchWatch(call: Call): Promise<void> {
  const { context, query } = call;
  const { store } = context.model;
  const [servers, backlog] = [store.table("GameServer").history, store.table("PendingMatch").history];
  const [filter, form] = [matchFilterOf(call), formOf(call)];
  if (flagOf(query, "sendInitialEvents"))
    throw badRequest("sendInitialEvents would send the whole history: list matches, and watch from the list's version");
  const from = wholeNumberOf(query, "resourceVersion") || undefined;
  const wantsInitial = from === undefined && !query.has("sendInitialEvents");
  const initial = wantsInitial ? await context.history.matches.list(filter, PAGE.usual) : undefined;
  const version = initial?.version ?? from ?? store.version;
  const start = (history: typeof servers | typeof backlog): number =>
    (version > store.version ? undefined : history.positionAfter(version)) ?? -1;
  let [onServers, inBacklog] = [start(servers), start(backlog)];

  const stream = openStream(call, "application/json", (wholeNumberOf(query, "timeoutSeconds") || Infinity) * 1000);
  const slices = new Slices(call.response);
  const send = (type: string, object: object): void => slices.add(`${JSON.stringify({ type, object })}\n`);
  const isSeen = (match: Match | undefined): boolean =>
    match !== undefined &&
    passes(filter, match) &&
    (!filter.requestId || match.status.requestIds.includes(filter.requestId));
  function sendChange({ before, after }: MatchChange, at: number): void {
    if (!after || !(isSeen(before) || isSeen(after))) return;
    const match = { ...after, metadata: { ...after.metadata, resourceVersion: String(at) } };
    send(!isSeen(after) ? "DELETED" : isSeen(before) ? "MODIFIED" : "ADDED", form.single(shownTo(call, match)));
  }
  for (const match of initial?.items.splice(0) ?? []) {
    send("ADDED", form.single(shownTo(call, match)));
    if (slices.isDue()) await slices.flush();
  }

  let bookmarkAt = performance.now() + BOOKMARK_MS;
  while (stream.isOpen()) {
    if (onServers < servers.start || inBacklog < backlog.start || !servers.isOpen()) {
      send("ERROR", expired("too old resource version: list again, and watch from the list's version").toStatus());
      break;
    }
    const [server, pending] = [servers.at(onServers), backlog.at(inBacklog)];
    if (server && server.version < (pending?.version ?? Infinity)) {
      sendChange(changeOnServer(server), server.version);
      onServers++;
    } else if (pending) {
      try {
        sendChange(await changeInBacklog(call, filter, pending), pending.version);
        inBacklog++;
      } catch (error) {
        // The history is away. The client goes on from its last version.
        if (error instanceof StadionError) break;
        throw error;
      }
    } else {
      if (performance.now() >= bookmarkAt && flagOf(query, "allowWatchBookmarks")) {
        send("BOOKMARK", form.bookmark({ resourceVersion: String(store.version) }));
        bookmarkAt = performance.now() + BOOKMARK_MS;
      }
      await slices.flush(() => sleep(GATHER_MS));
    }
    if (slices.isDue()) await slices.flush();
  }
  slices.end();
}
