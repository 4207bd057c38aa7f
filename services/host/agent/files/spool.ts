import { open, readdir, rm, stat } from "node:fs/promises";
import path from "node:path";
import { backOffMs, type BackOffPolicy } from "../../../../protocol/back-off.js";
import { isFailure, messageOf, StadionError } from "../../../../protocol/errors.js";
import {
  PARCEL_INDEX,
  PARCELS_READ_MAX,
  parcelSchema,
  type FilesRequest,
  type Parcel,
  type SpoolStatus,
} from "../../../../protocol/messages/host-files.js";
import { counted, mebibytes } from "../../../../protocol/words.js";
import type { Logger } from "../../../lib/log/index.js";
import { diskSpace, errorCode, readJsonFile, shareOfDisk } from "../../../lib/system/index.js";
import type { Packed } from "./pack.js";
import { Spooled, type Outlook, type Report } from "./spooled.js";
import { NoAddress, upload, type AskGateway } from "./upload.js";

const BYTES_MAX = 32 * 2 ** 30;
const DISK_SHARE = 0.1;
const SHORT_DISK_DIVISOR = 10;
const PARCELS_MAX = 10_000;
const DAY_MS = 24 * 3_600_000;
const TICK_MS = 500;
const UPLOADS_MAX = 4;
const REPORTS_MAX = 8;
const RETRY: BackOffPolicy = { firstMs: 500, maxMs: 15_000 };
const REPORT_AGAIN_MS = 2000;
const LOOK_FOR_STORE_MS = 30_000;
const KEPT_AFTER_UPLOAD_MS = 6000;
/** Longer than a gateway waits for a reader that has stalled. */
const KEPT_AFTER_READ_MS = 70_000;
const REPLY_BYTES_MAX = 512 * 1024;

/** The parcels on a host: those that wait for the store or, without one, all of the last day. */
export class Spool {
  /** Oldest first, but one whose upload has failed goes to the back. */
  private readonly entries = new Set<Spooled>();
  private readonly timer = setInterval(() => this.work(), TICK_MS).unref();
  private outlook: Outlook = {};
  private failures = 0;
  private tryAt = 0;
  private uploads = 0;
  private reports = 0;
  private droppedAt: number[] = [];
  private isClosed = false;

  constructor(
    private readonly folder: string,
    private readonly ask: AskGateway,
    private readonly log: Logger,
  ) {}

  /** Takes up what an earlier agent has left. */
  async open(): Promise<void> {
    const found: Packed[] = [];
    for (const name of await readdir(this.folder).catch(() => [])) {
      const folder = path.join(this.folder, name);
      if (name.endsWith(".collected")) continue;
      const parcel = /\.\d+$/.test(name) ? indexIn(folder) : undefined;
      if (parcel) found.push({ folder, parcel });
      else await rm(folder, { recursive: true, force: true });
    }
    for (const packed of found.sort((left, right) => left.parcel.packedAt - right.parcel.packedAt))
      this.entries.add(new Spooled(packed, false));
  }

  /** Removes the files that a keeper collected for a server which no agent will pack. */
  async prune(): Promise<void> {
    for (const name of await readdir(this.folder).catch(() => [])) {
      const folder = path.join(this.folder, name);
      const stats = name.endsWith(".collected") ? await stat(folder).catch(() => undefined) : undefined;
      if (stats && Date.now() - stats.mtimeMs > DAY_MS) await rm(folder, { recursive: true, force: true });
    }
  }

  add(packed: Packed, stored?: () => void): void {
    this.entries.add(new Spooled(packed, true, stored));
    this.work();
  }

  /** A copy of a running match's log is of use only in the store. */
  takesCopies(): boolean {
    const { hasNoStore, problem } = this.outlook;
    return !(hasNoStore || problem) || (this.waiting().length === 0 && performance.now() >= this.tryAt);
  }

  status(): SpoolStatus {
    const waiting = this.outlook.hasNoStore ? [] : this.waiting().filter(({ isCopy }) => !isCopy);
    this.droppedAt = this.droppedAt.filter((at) => performance.now() - at < DAY_MS);
    return {
      waiting: waiting.length,
      waitingBytes: waiting.reduce((sum, { bytes }) => sum + bytes, 0),
      bytesMax: this.bytesMax(),
      problem: this.outlook.problem,
      dropped: this.droppedAt.length,
    };
  }

  parcels({ namespace, name, match }: Extract<FilesRequest, { type: "parcels" }>): Parcel[] {
    const isWanted = ({ isCopy, parcel }: Spooled): boolean =>
      !isCopy &&
      parcel.server.namespace === namespace &&
      parcel.server.name === name &&
      (match === undefined || match === parcel.match);
    const found = this.oldestFirst().filter(isWanted).slice(-PARCELS_READ_MAX);
    for (const entry of found)
      entry.neededUntil = Math.max(entry.neededUntil, performance.now() + KEPT_AFTER_UPLOAD_MS);
    return found.map(({ parcel }) => parcel);
  }

  async read({ uid, number, object, offset }: Extract<FilesRequest, { type: "read" }>): Promise<Uint8Array> {
    const entry = [...this.entries].find(
      ({ isCopy, parcel }) => !isCopy && parcel.server.uid === uid && parcel.number === number,
    );
    const file = entry && (await open(path.join(entry.folder, object)).catch(() => undefined));
    if (!file) throw new StadionError("NotFound", "it has left the host meanwhile: try again");
    entry.neededUntil = performance.now() + KEPT_AFTER_READ_MS;
    try {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(REPLY_BYTES_MAX), { position: offset });
      return buffer.subarray(0, bytesRead);
    } finally {
      await file.close();
    }
  }

  get isBusy(): boolean {
    return this.uploads + this.reports > 0 && !this.outlook.problem;
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.timer);
    for (const entry of this.entries) entry.upload?.abort();
  }

  private waiting(): Spooled[] {
    return [...this.entries].filter(({ isStored }) => !isStored);
  }

  private oldestFirst(): Spooled[] {
    return [...this.entries].sort((left, right) => left.parcel.packedAt - right.parcel.packedAt);
  }

  private bytesMax(): number {
    const disk = path.dirname(this.folder);
    return shareOfDisk(disk, DISK_SHARE, BYTES_MAX) / (diskSpace(disk)?.shortage ? SHORT_DISK_DIVISOR : 1);
  }

  private work(): void {
    if (this.isClosed || this.entries.size === 0) return;
    try {
      this.makeRoom();
    } catch (error) {
      this.log.debug({ err: error }, "could not note what was dropped from the spool");
    }
    const now = performance.now();
    const { hasNoStore, problem } = this.outlook;
    // A part's copy and its final parcel have one place in the store, so they go in their order.
    const underWay = new Set<string>();
    for (const entry of this.entries) {
      const place = `${entry.parcel.server.uid}.${entry.parcel.number}`;
      const hasRoom = this.uploads < (hasNoStore || problem ? 1 : UPLOADS_MAX) && now >= this.tryAt;
      if (!entry.isStored && !entry.upload && hasRoom && !underWay.has(place)) void this.send(entry);
      if (entry.isCopy && !entry.isStored) underWay.add(place);
      const news = entry.news(this.outlook);
      if (news && now >= entry.reportAt && this.reports < REPORTS_MAX) void this.report(entry, news);
      const age = Date.now() - entry.parcel.packedAt;
      if (entry.isStored ? (!news || age > DAY_MS) && now >= entry.neededUntil : hasNoStore && age > DAY_MS)
        this.remove(entry);
    }
  }

  /** Files go before logs, and the oldest first. */
  private makeRoom(): void {
    const bytesMax = this.bytesMax();
    let excess = this.waiting().reduce((sum, { bytes }) => sum + bytes, -bytesMax);
    if (excess <= 0 && this.entries.size <= PARCELS_MAX) return;
    const entries = this.oldestFirst();
    const why = `what its host had not stored would have passed ${mebibytes(bytesMax)}`;
    const dropped = new Set(entries.slice(0, -PARCELS_MAX));
    for (const entry of dropped) this.remove(entry);
    for (const what of ["files", "logs"] as const) {
      for (const entry of entries) {
        const { bytes, isStored, isCopy } = entry;
        if (excess <= 0 || isStored || isCopy || !this.entries.has(entry) || !entry.drop(what, why)) continue;
        excess -= bytes - entry.bytes;
        dropped.add(entry);
      }
    }
    const lost = [...dropped].filter(({ isStored }) => !isStored);
    this.droppedAt = [...this.droppedAt, ...lost.map(() => performance.now())].slice(-PARCELS_MAX);
    if (lost.length > 0) this.log.warn(`dropped files or logs of ${counted(lost.length, "server")}: ${why}`);
  }

  private async send(entry: Spooled): Promise<void> {
    const { signal } = (entry.upload = new AbortController());
    this.uploads++;
    try {
      entry.isStored = await upload(entry, this.ask, signal);
      if (this.outlook.problem && entry.isStored) this.log.info("the store takes uploads again");
      [this.outlook, this.failures] = [{ hasNoStore: !entry.isStored }, 0];
      this.tryAt = entry.isStored ? 0 : performance.now() + LOOK_FOR_STORE_MS;
      if (entry.isStored) entry.stored?.();
      entry.neededUntil = Math.max(entry.neededUntil, performance.now() + KEPT_AFTER_UPLOAD_MS);
    } catch (error) {
      if (!signal.aborted) this.failed(entry, error);
    }
    this.uploads--;
    entry.upload = undefined;
    if (entry.isCopy) this.remove(entry);
    this.work();
  }

  private failed(entry: Spooled, error: unknown): void {
    if (["Forbidden", "Invalid", "ENOENT"].includes(errorCode(error) ?? "")) {
      this.log.warn({ server: entry.parcel.server }, `dropped a server's logs and files: ${messageOf(error)}`);
      this.droppedAt.push(performance.now());
      return this.remove(entry);
    }
    this.tryAt = performance.now() + backOffMs(RETRY, this.failures++);
    if (this.entries.delete(entry)) this.entries.add(entry);
    // A gateway that is away says nothing of whether the cluster has got a store.
    if (this.outlook.hasNoStore && error instanceof NoAddress) return;
    if (!this.outlook.problem) this.log.warn(`logs and files wait on this host: ${messageOf(error)}`);
    this.outlook = { problem: messageOf(error) };
  }

  private async report(entry: Spooled, report: Report): Promise<void> {
    this.reports++;
    entry.reportAt = Infinity;
    const reply = await this.ask(report);
    this.reports--;
    const mayPass = isFailure(reply) && ["Unavailable", "Busy", "Internal"].includes(reply.error.code);
    if (!mayPass) entry.heard(report);
    entry.reportAt = mayPass ? performance.now() + REPORT_AGAIN_MS : 0;
    if (!mayPass) this.work();
  }

  private remove(entry: Spooled): void {
    entry.upload?.abort();
    this.entries.delete(entry);
    rm(entry.folder, { recursive: true, force: true }).catch((error: unknown) =>
      this.log.warn({ err: error }, "could not remove a parcel from the spool"),
    );
  }
}

/** Undefined for one that a power cut has damaged. */
function indexIn(folder: string): Parcel | undefined {
  try {
    return parcelSchema.parse(readJsonFile(path.join(folder, PARCEL_INDEX)));
  } catch {
    return undefined;
  }
}
