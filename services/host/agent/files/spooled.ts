import { rmSync } from "node:fs";
import path from "node:path";
import { PARCEL_INDEX, type Parcel, type SpoolRequest } from "../../../../protocol/messages/host-files.js";
import { counted, NO_STORE, WAITING_FOR_STORE } from "../../../../protocol/words.js";
import { writePrivateFile } from "../../../lib/system/index.js";
import type { Packed } from "./pack.js";

const NOTHING_TO_SAY = JSON.stringify([[], undefined]);

/** How uploads stand: the same for every parcel of a host. */
export interface Outlook {
  hasNoStore?: boolean;
  problem?: string;
}

export type Report = Extract<SpoolRequest, { type: "report" }>;

const summaryOf = ({ files, message }: Report): string => JSON.stringify([files, message]);

/** A parcel in the spool. */
export class Spooled implements Packed {
  readonly folder: string;
  parcel: Parcel;
  isStored = false;
  upload?: AbortController;
  /** It stays this long for a gateway that has found it here. */
  neededUntil = 0;
  reportAt = 0;
  /** What the match's record has been told. */
  private told?: string;
  /** When there was last no news. A spool asks thousands of parcels, twice a second. */
  private quietAt?: string;

  constructor(
    { folder, parcel }: Packed,
    /** False for one that an earlier agent left, which may have told the record something. */
    isNew: boolean,
    readonly stored?: () => void,
  ) {
    [this.folder, this.parcel] = [folder, parcel];
    this.told = isNew ? NOTHING_TO_SAY : undefined;
  }

  /** Of a match that was still running. */
  get isCopy(): boolean {
    return this.parcel.ending === undefined;
  }

  get bytes(): number {
    return [...this.parcel.logs, ...this.parcel.files].reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** Leaves a note in their place. False if it had none. */
  drop(what: "files" | "logs", why: string): boolean {
    const gone = this.parcel[what].filter(({ bytes }) => bytes > 0);
    if (gone.length === 0) return false;
    this.upload?.abort();
    const note = `${what === "logs" ? "its log was" : counted(gone.length, "file was", "files were")} dropped: ${why}`;
    this.parcel = { ...this.parcel, [what]: [], notes: [...this.parcel.notes, note] };
    for (const { object } of gone) rmSync(path.join(this.folder, object), { force: true });
    writePrivateFile(path.join(this.folder, PARCEL_INDEX), JSON.stringify(this.parcel), { sync: false });
    return true;
  }

  /** What the match's record does not know yet. Nothing is said while a first upload is under way. */
  news({ hasNoStore, problem }: Outlook): Report | undefined {
    const { server, match, files, notes } = this.parcel;
    if (match === undefined || this.isCopy || !(this.isStored || hasNoStore || problem)) return undefined;
    const situation = `${this.isStored} ${hasNoStore} ${notes.length}`;
    if (situation === this.quietAt) return undefined;
    const whereabouts = hasNoStore
      ? files.length > 0 && `${NO_STORE}, so its files stay on its host, for 24 hours at most`
      : `its ${files.length > 0 ? "log and files are" : "log is"} ${WAITING_FOR_STORE}`;
    const sentences = this.isStored || !whereabouts || this.bytes === 0 ? notes : [whereabouts, ...notes];
    const report: Report = {
      type: "report",
      server,
      match,
      files: files.map((file) => ({ path: file.path, bytes: file.bytes })),
      message: sentences.join("; ").slice(0, 4096) || undefined,
    };
    // Without a store, each restart of the agent would otherwise write an empty entry for every match of the last day.
    const told = this.told ?? (hasNoStore ? NOTHING_TO_SAY : undefined);
    this.quietAt = summaryOf(report) === told ? situation : undefined;
    return this.quietAt ? undefined : report;
  }

  heard(report: Report): void {
    [this.told, this.quietAt] = [summaryOf(report), undefined];
  }
}
