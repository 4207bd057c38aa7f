/** Takes what `spec.collect` names out of a server's folder, once its programs have ended and before it is removed. */
import { createWriteStream, existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../../../protocol/errors.js";
import { COLLECTED_FILES_MAX, gamePathError, plainPath } from "../../../../protocol/game-paths.js";
import type { Parcel } from "../../../../protocol/messages/host-files.js";
import type { KeptServer } from "../../../../protocol/messages/host-runtime.js";
import { shown } from "../../../../protocol/resources/problems.js";
import { counted, mebibytes } from "../../../../protocol/words.js";
import { diskProblem, diskSpace, shareOfDisk } from "../../../lib/system/index.js";
import { logError } from "../error-log.js";
import { replaceFile } from "../game-store.js";
import type { HostLayout } from "../layout.js";
import type { GameFiles, OpenFile } from "./game-files.js";

/** For all the files of one server. */
const BYTES_MAX = 4 * 2 ** 30;
const DISK_SHARE = 0.05;
const COLLECT_SECONDS_MAX = 120;
const NAMED_OMISSIONS_MAX = 5;

export const COLLECTED_LIST = "collected.json";
export type Collected = Pick<Parcel, "files" | "notes">;

/** In the order of the patterns, so that users choose what is kept first. A folder stands for all that it holds. */
async function* matching(files: GameFiles, patterns: string[], late: AbortSignal): AsyncGenerator<string> {
  const { Minimatch } = await import("minimatch");
  for (const pattern of patterns.map(plainPath)) {
    const globs = [pattern, `${pattern}/**`].map((each) => new Minimatch(each, { noext: true, nocomment: true }));
    const matches = (name: string, isFolder: boolean): boolean =>
      !late.aborted && globs.some((glob) => glob.match(name, isFolder));
    for await (const name of files.list((folder) => matches(folder, true))) {
      late.throwIfAborted();
      if (matches(name, false)) yield name;
    }
  }
}

async function keep(file: OpenFile, target: string, signal: AbortSignal): Promise<void> {
  if (file.linkTo?.(target)) return;
  const { freeBytes = Infinity, shortage } = diskSpace(path.dirname(target)) ?? {};
  if (shortage || file.bytes > freeBytes / 2) throw new Error("the host's disk has no room for a copy");
  await pipeline(file.read(), createWriteStream(target, { mode: 0o600, flags: "wx" }), { signal });
}

async function gather(source: () => Promise<GameFiles>, patterns: string[], folder: string): Promise<Collected> {
  const bytesMax = shareOfDisk(folder, DISK_SHARE, BYTES_MAX);
  const late = AbortSignal.timeout(COLLECT_SECONDS_MAX * 1000);
  const { files, notes }: Collected = { files: [], notes: [] };
  const kept = new Set<string>();
  const omitted = new Set<string>();
  let room = bytesMax;

  async function take(from: GameFiles, name: string): Promise<void> {
    const problem = gamePathError(name);
    if (problem) throw new Error(`its path ${problem}`);
    const object = `file-${files.length}-${path.basename(name).replace(/[^\w.-]/g, "_")}`.slice(0, 100);
    const target = path.join(folder, object);
    const file = await from.open(name);
    try {
      if (file.bytes > room)
        throw new Error(`with its ${mebibytes(file.bytes)}, the server's files would pass ${mebibytes(bytesMax)}`);
      await keep(file, target, late);
    } catch (error) {
      rmSync(target, { force: true });
      throw error;
    } finally {
      file.close();
    }
    const bytes = statSync(target).size;
    room -= bytes;
    kept.add(name);
    files.push({ path: name, bytes, object });
  }

  try {
    const from = await source();
    for await (const name of matching(from, patterns, late)) {
      if (kept.has(name) || omitted.has(name)) continue;
      if (files.length === COLLECTED_FILES_MAX) throw new Error(`a server may keep ${COLLECTED_FILES_MAX} files`);
      await take(from, name).catch((error: unknown) => {
        if (omitted.add(name).size > NAMED_OMISSIONS_MAX) return;
        notes.push(`${shown(name)} was not kept: ${diskProblem(error) ?? messageOf(error).slice(0, 300)}`);
      });
    }
  } catch (error) {
    const why = late.aborted ? `it may take ${COLLECT_SECONDS_MAX} s` : messageOf(error).slice(0, 300);
    notes.push(`collecting stopped early: ${why}`);
  }
  const unnamed = omitted.size - NAMED_OMISSIONS_MAX;
  if (unnamed > 0) notes.push(`${counted(unnamed, "more file was", "more files were")} not kept`);
  return { files, notes };
}

/** Never rejects. The list is written last, so a keeper that takes over either finds it or begins again. */
export async function collect(
  { placement: { server, spec }, view, facts }: KeptServer,
  layout: HostLayout,
  source: () => Promise<GameFiles>,
): Promise<void> {
  const hasFailed = facts.fault !== undefined || view.state === "Unhealthy" || view.state === "Error";
  if (!spec.collect || (spec.collect.when === "OnFailure" && !hasFailed)) return;
  const folder = layout.collected(server.uid);
  const list = path.join(folder, COLLECTED_LIST);
  try {
    if (existsSync(list)) return;
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    replaceFile(list, await gather(source, spec.collect.paths, folder));
  } catch (error) {
    logError("collect a server's files", error);
  }
}
