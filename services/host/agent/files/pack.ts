/** Makes a parcel of one part of a server's life. */
import { existsSync, statSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { messageOf } from "../../../../protocol/errors.js";
import { PARCEL_INDEX, type Parcel } from "../../../../protocol/messages/host-files.js";
import { longestFirst, spellingsOfSecrets, withoutValues } from "../../../../protocol/secrets/text.js";
import { SERVER_WENT_ON } from "../../../../protocol/words.js";
import { diskProblem, readJsonFile } from "../../../lib/system/index.js";
import { COLLECTED_LIST, GameStore, type Collected, type GameLogs, type HostLayout } from "../../keeper/index.js";
import { endingOf, endOfLines, spanOf, type Part, type Parts } from "./log-parts.js";

export interface Packed {
  folder: string;
  parcel: Parcel;
}

/** The spellings of a server's Secrets, until its keeper deletes them at its end. */
export function givenSecrets(layout: HostLayout, uid: string): string[] {
  return spellingsOfSecrets(Object.values(new GameStore(layout.server(uid)).read("supplies")?.secrets ?? {}));
}

/** Through Latin-1, so that output that is not UTF-8 keeps its bytes. */
function hidden(output: Buffer, spellings: string[]): Buffer {
  if (spellings.length === 0) return output;
  const asBytes = spellings.map((spelling) => Buffer.from(spelling).toString("latin1"));
  return Buffer.from(withoutValues(output.toString("latin1"), longestFirst(asBytes)), "latin1");
}

function outputOf(logs: GameLogs, container: string, from: number, to: number): Buffer {
  const { next: oldest } = logs.read(container, from, 0);
  const lost = Math.min(oldest, to) - from;
  const notice = Buffer.from(lost > 0 ? `[stadion: the host had dropped ${lost} bytes of earlier output]\n` : "");
  return oldest < to ? Buffer.concat([notice, logs.before(container, to, to - oldest)]) : notice;
}

function collectedIn(folder: string): Collected {
  try {
    const collected = readJsonFile<Collected>(path.join(folder, COLLECTED_LIST));
    if (!existsSync(folder)) return { files: [], notes: [] };
    // A crash reporter that had left the game's process group may have written on until it was killed.
    for (const file of collected?.files ?? []) file.bytes = statSync(path.join(folder, file.object)).size;
    if (collected) return collected;
  } catch {
    // As if it were missing.
  }
  return { files: [], notes: ["its files were not kept: the host could not finish collecting them"] };
}

/**
 * Undefined if there is nothing to pack, or an earlier agent has done it. The parcel gets its name last, so the spool
 * never finds half of one. The last part of a server that runs is packed as far as it has got.
 */
export async function pack(layout: HostLayout, logs: GameLogs, all: Parts, part: Part): Promise<Packed | undefined> {
  const summary = logs.summary();
  if (!summary) return undefined;
  const { namespace, name, uid } = summary.server;
  const isLast = part.number === all.parts.at(-1)?.number;
  const isRunning = isLast && !all.hasEnded;
  const folder = path.join(layout.spool, `${uid}.${part.number}${isRunning ? ".running" : ""}`);
  if (existsSync(folder)) return undefined;
  const hasFiles = isLast && !isRunning;
  const draft = hasFiles ? layout.collected(uid) : `${folder}.draft`;
  const parcel: Parcel = {
    server: { namespace, name, uid },
    match: part.match,
    number: part.number,
    packedAt: Date.now(),
    ending: isRunning ? undefined : isLast ? (endingOf(summary) ?? "the server has ended") : SERVER_WENT_ON,
    gameContainer: summary.gameContainer,
    logs: [],
    ...(hasFiles ? collectedIn(draft) : { files: [], notes: [] }),
  };
  // In this order: a keeper notes the secrets in a log before it deletes the Secrets.
  const spellings = [...givenSecrets(layout, uid), ...logs.notedSecrets(), ...all.written];
  await mkdir(draft, { recursive: true, mode: 0o700 });
  for (const container of summary.containers) {
    const { from, to = isRunning ? endOfLines(logs, container) : logs.read(container, 0, 0).end } = spanOf(
      all,
      part,
      container,
    );
    const output = hidden(outputOf(logs, container, from, to), spellings);
    const object = `${container}.log`;
    try {
      if (output.length > 0) await writeFile(path.join(draft, object), output, { mode: 0o600 });
      parcel.logs.push({ container, object, bytes: output.length });
    } catch (error) {
      await rm(path.join(draft, object), { force: true });
      parcel.notes.push(`a log was not kept: on its host, ${diskProblem(error) ?? messageOf(error)}`);
      break;
    }
  }
  await writeFile(path.join(draft, PARCEL_INDEX), JSON.stringify(parcel), { mode: 0o600 });
  await rename(draft, folder);
  return { folder, parcel };
}
