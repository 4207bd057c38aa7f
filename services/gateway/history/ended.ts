/** The matches that end after a cursor, in the order in which the history got them. */
import { StadionError } from "../../../protocol/errors.js";
import { describeGap, type EndedPage, type EndedRequest } from "../../../protocol/messages/index.js";
import { shown, type Match } from "../../../protocol/resources/index.js";
import { GAP, nameKey, type Chunk } from "../../lib/history/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import { selectTerms } from "./filter.js";
import type { LogReader } from "./log/reader.js";
import type { LogView, Select } from "./log/view.js";
import { passes } from "./matches.js";
import { mayHaveRival, replaces, recordOf, subjectOf } from "./records.js";

/** A reply must pass NATS, also as JSON. */
const PAGE_MAX = { items: 500, length: 256 * 1024 };
const WAITING_MAX = 2000;
const NO_LONGER_KEPT =
  "matches that ended after this cursor may be missing, since the history no longer reaches back to it";

interface Cursor {
  log: string;
  /** The next entry to look at. */
  sequence: number;
  offset: number;
  /** The journal when the reader began. What had ended by then is left out, though the log may have got it later. */
  era: number;
  version: number;
}

function writeCursor({ log, sequence, offset, era, version }: Cursor): string {
  return [log, ...[sequence, offset, era, version].map((number) => number.toString(36))].join("-");
}

function badCursor(text: string): StadionError {
  const remedy = "give a cursor from an earlier answer, or none to start now";
  return new StadionError("Invalid", `after is ${shown(text)}, which is no cursor of this cluster: ${remedy}`);
}

function readCursor(text: string): Cursor {
  if (!/^[0-9a-f]{8}(-[0-9a-z]{1,11}){4}$/.test(text)) throw badCursor(text);
  const [log = "", ...numbers] = text.split("-");
  const [sequence = 0, offset = 0, era = 0, version = 0] = numbers.map((digits) => parseInt(digits, 36));
  return { log, sequence, offset, era, version };
}

/** How the match had ended by the entries before this one, if it had. */
async function earlierEnd(view: LogView, match: Match, { sequence, offset }: Cursor): Promise<Match | undefined> {
  let known: Match | undefined;
  for (const each of await view.withKey(nameKey(match.metadata.name))) {
    const entries = each > sequence ? [] : ((await view.chunk(each))?.entries ?? []);
    for (const { entry } of each === sequence ? entries.slice(0, offset) : entries) {
      if (entry.type !== "match") continue;
      const { namespace, name } = subjectOf(entry);
      const isSame = name === match.metadata.name && namespace === match.metadata.namespace;
      if (isSame && replaces(entry, known)) known = entry.match;
    }
  }
  return known;
}

/** Fills one page, and moves its cursor along. A page's gaps come before all of its matches. */
class PageMaker {
  private readonly items: EndedPage["items"] = [];
  private readonly gaps: EndedPage["gaps"] = [];
  private length = 0;

  constructor(
    private readonly view: LogView,
    private readonly wanted: { namespace: string; fleet?: string },
    private cursor: Cursor,
  ) {}

  async make(): Promise<EndedPage> {
    const { view, wanted, items, gaps } = this;
    if (this.cursor.log !== view.id || this.cursor.sequence < view.first) {
      gaps.push({ message: NO_LONGER_KEPT });
      this.cursor = { ...this.cursor, log: view.id, sequence: view.first, offset: 0 };
    }
    const isMatch = selectTerms([wanted.namespace, wanted.fleet]);
    const select: Select = (group) => group[2] === GAP || isMatch(group);
    for await (const sequence of view.forwards(select, this.cursor.sequence)) {
      if (sequence > this.cursor.sequence) this.moveTo(sequence, 0);
      const chunk = await view.chunk(sequence);
      // It has gone just now. The next call reports that.
      if (!chunk || !(await this.take(chunk))) return { items, gaps, cursor: writeCursor(this.cursor) };
    }
    this.moveTo(view.last + 1, 0);
    return { items, gaps, cursor: writeCursor(this.cursor) };
  }

  private moveTo(sequence: number, offset: number): void {
    this.cursor = { ...this.cursor, sequence, offset };
  }

  /** False if the page is complete. */
  private async take({ era, entries }: Chunk): Promise<boolean> {
    const { items, gaps } = this;
    const { sequence, offset: from } = this.cursor;
    for (const [offset, { entry, version }] of entries.entries()) {
      if (offset < from) continue;
      const here = this.cursor;
      const isNew = era === here.era ? version > here.version : era > here.era;
      const isFull = items.length + gaps.length >= PAGE_MAX.items || this.length >= PAGE_MAX.length;
      if (isFull || (isNew && entry.type === "gap" && items.length > 0)) return false;
      if (offset + 1 === entries.length) this.moveTo(sequence + 1, 0);
      else this.moveTo(sequence, offset + 1);
      if (isNew && entry.type === "gap") gaps.push(describeGap(entry.gap, "matches"));
      if (!isNew || entry.type !== "match" || !passes(this.wanted, entry.match)) continue;
      const isInDoubt = mayHaveRival(entry.match, era);
      const earlier = isInDoubt ? await earlierEnd(this.view, entry.match, here) : undefined;
      if (!replaces(entry, earlier)) continue;
      const match = recordOf([{ entry, version }]) as Match;
      // After a restore only the log knows of an earlier end: a shard marks every match that it has adopted.
      const corrects = isInDoubt ? earlier && true : entry.corrects;
      items.push({ match, cursor: writeCursor(this.cursor), corrects });
      this.length += JSON.stringify(match).length;
    }
    return true;
  }
}

export class EndedMatches {
  private waiting = 0;

  constructor(
    private readonly model: ReadModel,
    private readonly reader: LogReader,
    private readonly era: number,
    private readonly stopping: AbortSignal,
  ) {}

  /** Answers as soon as there is a match or a gap, or else after `waitSeconds`. Without `after` it answers at once. */
  async read(
    namespace: string,
    { after, fleet, waitSeconds = 0 }: EndedRequest,
    hungUp?: AbortSignal,
  ): Promise<EndedPage> {
    if (after === undefined) return { items: [], gaps: [], cursor: writeCursor(await this.now()) };
    if (this.waiting >= WAITING_MAX)
      throw new StadionError("Busy", `${WAITING_MAX} callers wait for ends at this gateway: use fewer, or another`);
    const giveUpAt = performance.now() + waitSeconds * 1000;
    let cursor = readCursor(after);
    const make = (view: LogView): Promise<EndedPage> => {
      if (cursor.log === view.id && cursor.sequence > view.last + 1) throw badCursor(after);
      return new PageMaker(view, { namespace, fleet }, cursor).make();
    };
    this.waiting++;
    try {
      // Every chunk wakes every caller that waits, so only the first look asks NATS how far the log has got.
      for (let isFirst = true; ; isFirst = false) {
        const page = await this.reader.read(make, isFirst);
        if (page.items.length + page.gaps.length > 0 || this.stopping.aborted || hungUp?.aborted) return page;
        cursor = readCursor(page.cursor);
        await this.reader.next(cursor.sequence - 1, giveUpAt - performance.now());
        if (performance.now() >= giveUpAt || this.stopping.aborted) return page;
      }
    } finally {
      this.waiting--;
    }
  }

  /** It waits for nothing if it can, so that it misses no match that ends after the request has come. */
  private async now(): Promise<Cursor> {
    if (!this.model.isReady()) await this.model.reach(0);
    const { version } = this.model.store;
    const at = (view: LogView, sequence: number): Cursor => ({
      log: view.id,
      sequence,
      offset: 0,
      era: this.era,
      version,
    });
    const { present } = this.reader;
    return present ? at(present, present.last + 1) : this.reader.read(async (view) => at(view, view.last + 1));
  }
}
