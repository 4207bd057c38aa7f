import { Readable } from "node:stream";
import { StadionError } from "../../../protocol/errors.js";
import { gamePathError, plainPath } from "../../../protocol/game-paths.js";
import { parseMatchName } from "../../../protocol/match-names.js";
import { shown } from "../../../protocol/resources/problems.js";
import { counted } from "../../../protocol/words.js";
import type { Identity } from "../access.js";
import { isDryRun, type Call } from "../api/call.js";
import { openStream } from "../api/streaming.js";
import { auditAct } from "../audit/acts.js";
import { closedSignal, sendJson, writeAndYield } from "../http/messages.js";
import { ApiError, badRequest } from "../http/status.js";
import { openChannel, type HostChannel } from "./host-channel.js";
import { findParcels, notKept } from "./parcels.js";
import { whoseOf, type Whose } from "./whose.js";

const NAMED_FILES_MAX = 10;

interface Content {
  bytes: number;
  pieces: AsyncIterable<Uint8Array>;
}

/** A dump holds a game's memory, and a command sees its environment: either shows its Secrets. */
export function whyFilesAreRefused({ role }: Identity): string | undefined {
  return role === "admin" ? undefined : "only an admin may, since it can show the game's Secrets";
}

export function requireAdmin({ identity }: Call, doing: string, isForPages = false): void {
  const why = identity.isOnPage && !isForPages ? "the console shows no Secret" : whyFilesAreRefused(identity);
  if (why) throw new ApiError(403, "Forbidden", `credential "${identity.name}" cannot ${doing}: ${why}`);
}

async function* piecesOf({ replies }: HostChannel): AsyncGenerator<Uint8Array> {
  for await (const { output = [] } of replies)
    for (const { stdout = "" } of output) yield Buffer.from(stdout, "base64");
}

async function openLive({ context, query, response }: Call, host: string, uid: string, path: string): Promise<Content> {
  const target = { uid, container: query.get("container") || undefined, what: { path } };
  const channel = await openChannel(context.nats, host, target, closedSignal(response));
  return { bytes: channel.bytes ?? 0, pieces: piecesOf(channel) };
}

/** A server's files are collected once, when it ends. So those of its earlier matches are with its last part. */
async function openKept(
  { context, name, response }: Call,
  whose: Whose,
  path: string,
  live?: StadionError,
): Promise<Content> {
  let { kept, problems } = await findParcels(context, whose);
  const uid = kept[0]?.parcel.server.uid;
  if (whose.match && uid && kept[0]?.parcel.files.length === 0)
    ({ kept, problems } = await findParcels(context, { ...whose, match: undefined, uid }));
  const { parcel, read } = kept.at(-1) ?? {};
  const { files = [], notes = [] } = parcel ?? {};
  const file = files.find((each) => each.path === path);
  if (file && read) {
    const pieces = await read(file.object);
    // The call may yet be refused, and then nothing reads it to its end.
    if (pieces instanceof Readable) response.once("close", () => pieces.destroy());
    return { bytes: file.bytes, pieces };
  }
  if (live && files.length === 0) throw live;
  if (!parcel && problems.length > 0)
    throw notKept(context, `${shown(path)} of "${name}" may have been kept`, problems);
  if (!parcel && !whose.host) {
    const missing = `nothing is kept of a server or a match "${name}" in the namespace "${whose.namespace}"`;
    throw notKept(context, missing, problems);
  }
  const names = files.slice(0, NAMED_FILES_MAX).map((each) => shown(each.path));
  const others = files.length > 0 ? `it has ${names.join(", ")}` : "only what spec.collect names outlives a server";
  throw notKept(context, `${shown(path)} was not kept of "${name}" (${[others, ...notes].join("; ")})`, problems);
}

async function open(call: Call, path: string): Promise<Content> {
  const whose = await whoseOf(call);
  // A running game's folder may hold its Secrets as files, so a browser gets only what was collected.
  if (call.identity.isOnPage) return openKept(call, whose, path);
  const server = call.context.model.get("GameServer", whose.namespace, whose.name)?.data;
  const matchId = whose.match && parseMatchName(whose.match)?.id;
  // A later server of the same name has nothing of this match's.
  if (!server?.host || (matchId && matchId < Math.floor(server.meta.createdAt))) return openKept(call, whose, path);
  try {
    return await openLive(call, server.host, server.meta.uid, path);
  } catch (error) {
    const mayBeKept = error instanceof StadionError && !["Forbidden", "Invalid", "Busy"].includes(error.code);
    if (!mayBeKept) throw error;
    return openKept(call, whose, path, error);
  }
}

export async function serveFile(call: Call): Promise<void> {
  const { query, response } = call;
  requireAdmin(call, "read a game's files", call.kind.kind === "Match");
  const path = query.get("path") ?? "";
  const problem = gamePathError(path);
  if (problem) throw badRequest(`the path ${shown(path)} ${problem}: name a file inside the game's working folder`);
  const { bytes, pieces } = await open(call, plainPath(path));
  // A browser does not tell a page why a download has failed, so the console asks first.
  if (isDryRun(call)) return sendJson(response, 200, { bytes });
  await auditAct(call, "cp", `${plainPath(path)}, ${counted(bytes, "byte")}`);
  const stream = openStream(call, "application/octet-stream", Infinity, {
    "Content-Length": bytes,
    "Content-Disposition": "attachment",
  });
  let sent = 0;
  for await (const piece of pieces) {
    if (!stream.isOpen() || (sent += piece.length) > bytes) break;
    await writeAndYield(response, piece);
  }
  // The reader must not take a part for the whole.
  if (sent === bytes) response.end();
  else response.destroy();
}
