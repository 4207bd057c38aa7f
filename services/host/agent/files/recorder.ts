import { readdir } from "node:fs/promises";
import path from "node:path";
import { setImmediate } from "node:timers/promises";
import { matchName, parseMatchName } from "../../../../protocol/match-names.js";
import type { ServerView } from "../../../../protocol/messages/host-link.js";
import { isLeavingView, type Placement } from "../../../../protocol/messages/host-runtime.js";
import { everyContainer, sourcesOf } from "../../../../protocol/resources/pod-sources.js";
import { soundsSecret, spellingsOf } from "../../../../protocol/secrets/text.js";
import type { Logger } from "../../../lib/log/index.js";
import { GameLogs, type HostLayout } from "../../keeper/index.js";
import { partAfter, readParts, writeParts, type Parts } from "./log-parts.js";
import { givenSecrets, pack } from "./pack.js";
import type { Spool } from "./spool.js";

const TICK_MS = 1000;
/** What a game writes just after its match, or before it exits, is still the match's. */
const AFTERWORD_MS = 2000;
/** A running match's log is stored anew this often, and less often as it grows, so that losing the host loses little. */
const COPY_EVERY_MS = 10_000;
const COPY_BYTES_PER_MS = 32;

/** A server whose last part is a match. */
interface Playing {
  logs: GameLogs;
  matchId: number;
  cutAt?: number;
  copyAt: number;
  copiedBytes: number;
}

function firstPart({ spec }: Placement): Parts {
  const variables = everyContainer(spec.template.spec).flatMap(({ env = [] }) => env);
  const values = variables.flatMap(({ name, value }) => (value && soundsSecret(name) ? value : []));
  return { parts: [{ number: 0, from: {} }], written: spellingsOf(values) };
}

/** Notes where each match begins and ends in its server's log, and packs each part for the spool. It never throws. */
export class Recorder {
  private readonly playing = new Map<string, Playing>();
  /** By log folder: servers with a part that is over, and not packed. */
  private readonly unpacked = new Set<string>();
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();
  private packing: Promise<void> = Promise.resolve();
  private queued = 0;
  private isClosed = false;

  constructor(
    private readonly layout: HostLayout,
    private readonly spool: Spool,
    private readonly log: Logger,
  ) {}

  /** Finds what an earlier agent had yet to pack. */
  async resume(): Promise<void> {
    for (const name of await readdir(this.layout.logs).catch(() => [])) {
      await this.packSoon(path.join(this.layout.logs, name));
      // There may be thousands, and heartbeats must go on.
      await setImmediate();
    }
  }

  /** For a server that an earlier agent had. Its match may have ended just before that agent did. */
  found(placement: Placement, view: ServerView): void {
    const logs = new GameLogs(this.layout.logsOf(placement.server));
    const last = parseMatchName(readParts(logs)?.parts.at(-1)?.match ?? "");
    if (last) this.play(placement.server.uid, logs, last.id);
    this.shown(placement, view);
  }

  /** Call before the game can hear of the view. */
  shown(placement: Placement, view: ServerView): void {
    const { server } = placement;
    const { matchId } = view;
    const playing = this.playing.get(server.uid);
    const goesOn = matchId === undefined && !isLeavingView(view);
    if (playing) playing.cutAt = goesOn ? (playing.cutAt ?? performance.now() + AFTERWORD_MS) : undefined;
    if (matchId === undefined || matchId === playing?.matchId) return;
    const logs = new GameLogs(this.layout.logsOf(server));
    const match = matchName(server.name, matchId);
    this.change(logs, placement, (all) => {
      const last = all.parts.at(-1);
      if (!last || all.hasEnded) return;
      if (last.match === undefined) last.match = match;
      else if (last.match !== match) all.parts.push(partAfter(last, logs, match));
      this.play(server.uid, logs, matchId);
    });
  }

  /** Call before the end is reported, after which the keeper forgets the server. */
  ended(placement: Placement): void {
    this.playing.delete(placement.server.uid);
    this.change(new GameLogs(this.layout.logsOf(placement.server)), placement, (all) => (all.hasEnded = true));
  }

  /**
   * In place of `ended`, and also before the end, for a keeper of release 0.1.0. That deletes a server's Secrets without
   * noting which its log shows, so they are held until then. A log whose Secrets were never seen stays on its host.
   */
  followEarlierKeeper(placement: Placement, hasEnded: boolean): void {
    const { server, spec } = placement;
    const logs = new GameLogs(this.layout.logsOf(server));
    const hasSecrets = sourcesOf(spec.template.spec).some(({ kind }) => kind === "Secret");
    try {
      const known = [...new Set([...givenSecrets(this.layout, server.uid), ...logs.notedSecrets()])];
      if (!hasEnded) return void (known.length > 0 && logs.holdSecrets(known));
      this.playing.delete(server.uid);
      logs.noteSecrets(known);
      if (known.length > 0 || !hasSecrets) this.ended(placement);
    } catch (error) {
      this.log.warn({ err: error }, "could not note the secrets in a server's log");
    }
  }

  /** Resolves once all that is over by now is in the spool. */
  settled(): Promise<void> {
    return this.packing;
  }

  get isBusy(): boolean {
    return this.queued > 0;
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.packing;
    this.isClosed = true;
  }

  private play(uid: string, logs: GameLogs, matchId: number): void {
    this.playing.set(uid, { logs, matchId, copyAt: performance.now() + COPY_EVERY_MS, copiedBytes: 0 });
  }

  private change(logs: GameLogs, placement: Placement | undefined, edit: (all: Parts) => void): void {
    try {
      const all = readParts(logs) ?? (placement && logs.summary() && firstPart(placement));
      if (!all) return;
      edit(all);
      writeParts(logs, all);
      if (placement && (all.hasEnded || all.parts.length > 1)) void this.packSoon(logs.folder);
    } catch (error) {
      this.log.warn({ err: error }, "could not note where a match lies in its server's log");
    }
  }

  private tick(): void {
    const now = performance.now();
    for (const [uid, playing] of this.playing) {
      const { logs, cutAt = Infinity, copyAt } = playing;
      if (now >= cutAt) {
        this.playing.delete(uid);
        this.change(logs, undefined, ({ parts }) =>
          parts.push(...parts.slice(-1).map((last) => partAfter(last, logs))),
        );
        void this.packSoon(logs.folder);
      } else if (now >= copyAt && this.spool.takesCopies()) {
        playing.copyAt = Infinity;
        void this.inTurn(() => this.copy(playing));
      }
    }
    for (const folder of this.unpacked) void this.packSoon(folder);
  }

  private async copy(playing: Playing): Promise<void> {
    const { logs } = playing;
    playing.copyAt = performance.now() + COPY_EVERY_MS;
    const bytes = (logs.summary()?.containers ?? []).reduce((sum, name) => sum + logs.read(name, 0, 0).end, 0);
    const all = readParts(logs);
    const part = all?.parts.at(-1);
    if (bytes === playing.copiedBytes || !all || all.hasEnded || !part?.match) return;
    const packed = await pack(this.layout, logs, all, part);
    if (!packed) return;
    const size = packed.parcel.logs.reduce((sum, each) => sum + each.bytes, 0);
    playing.copyAt += size / COPY_BYTES_PER_MS;
    this.spool.add(packed, () => (playing.copiedBytes = bytes));
  }

  private packSoon(folder: string): Promise<void> {
    this.unpacked.delete(folder);
    const logs = new GameLogs(folder);
    const work = async (): Promise<void> => {
      const all = readParts(logs);
      for (const part of all?.parts.slice(0, all.hasEnded ? undefined : -1) ?? []) {
        if (part.isPacked || !all) continue;
        const packed = await pack(this.layout, logs, all, part);
        this.change(logs, undefined, ({ parts }) => {
          for (const each of parts) each.isPacked ||= each.number === part.number;
        });
        if (packed) this.spool.add(packed);
      }
    };
    return this.inTurn(work, () => this.unpacked.add(folder));
  }

  /** One at a time, since each holds a log in memory. */
  private inTurn(work: () => Promise<void>, failed?: () => void): Promise<void> {
    this.queued++;
    return (this.packing = this.packing.then(async () => {
      try {
        if (!this.isClosed) await work();
      } catch (error) {
        this.log.debug({ err: error }, "could not pack a server's logs and files");
        failed?.();
      }
      this.queued--;
    }));
  }
}
