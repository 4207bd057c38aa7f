/**
 * The process that copies games' output from their named pipes to their logs. A game needs a pipe, since opening
 * /dev/stdout would truncate a file. The keeper does not read it, since a game would block while its keeper is dead or
 * stopped. This process ends when it has no pipe and no keeper.
 */
import { constants, openSync, readSync, rmSync } from "node:fs";
import { createServer, Socket } from "node:net";
import path from "node:path";
import { errorCode } from "../../../lib/system/files.js";
import { attempt, logError } from "../error-log.js";
import { GameLogs } from "../game-logs.js";
import { jsonLines } from "../json-lines.js";
import type { CopyReply, CopyRequest } from "./log-copier.js";

const FIRST_KEEPER_WAIT_MS = 30_000;

/** By the pipe's path: copies what the pipe holds now. */
const flushers = new Map<string, () => void>();
/** Linux lets a pipe hold no more. */
const buffer = Buffer.allocUnsafeSlow(2 ** 20);
let keepers = 0;

function exitIfDone(): void {
  if (keepers > 0 || flushers.size > 0) return;
  server.close();
  process.exit(0);
}

function follow(pipe: string): void {
  const logs = new GameLogs(path.dirname(pipe));
  const container = GameLogs.containerOf(pipe);
  const fd = openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK);
  const stream = new Socket({ fd, readable: true, writable: false });
  stream.on("data", (chunk: Buffer) => logs.append(container, chunk));
  stream.on("error", (error) => logError("read a game's output", error));
  stream.on("close", () => {
    flushers.delete(pipe);
    attempt("remove a pipe", () => rmSync(pipe, { force: true }));
    exitIfDone();
  });
  flushers.set(pipe, () => {
    if (stream.destroyed) return;
    const length = readSync(fd, buffer);
    if (length > 0) logs.append(container, buffer.subarray(0, length));
    // A pipe whose writers had all gone before it was opened never signals its end.
    else stream.destroy();
  });
}

function copy(pipe: string): void {
  try {
    if (!flushers.has(pipe)) follow(pipe);
    flushers.get(pipe)?.();
  } catch (error) {
    // The pipe is empty, or has ended and been removed.
    if (errorCode(error) !== "EAGAIN" && errorCode(error) !== "ENOENT") logError("copy a game's output", error);
  }
}

const firstKeeperWait = setTimeout(exitIfDone, FIRST_KEEPER_WAIT_MS);
const server = createServer((socket) => {
  clearTimeout(firstKeeperWait);
  keepers++;
  const answer = jsonLines<CopyRequest, CopyReply>(socket, ({ id, pipe }) => {
    if (pipe) copy(pipe);
    answer({ id, pid: process.pid });
  });
  socket.on("close", () => {
    keepers--;
    exitIfDone();
  });
});
const socketFile = process.argv[2] ?? "";
process.title = "stadion-log-copier";
rmSync(socketFile, { force: true });
// A socket's whole path may have no more than about 100 bytes.
process.chdir(path.dirname(socketFile));
server.listen(path.basename(socketFile));
