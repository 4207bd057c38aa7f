/** Unpacks one archive, in a process of its own, so that no archive can crash or stall the agent. */
import { once } from "node:events";
import { getPriority, setPriority } from "node:os";
import { messageOf } from "../../../../protocol/errors.js";
import { diskProblem } from "../../../lib/system/files.js";
import { preferForOomKill } from "../../../lib/system/processes.js";
import { unpack } from "./unpack.js";

export interface UnpackResult {
  error?: { message: string; isDueToDisk: boolean };
  topFolder?: string;
}

/** "needsRoom" is answered once the agent has removed what it can. */
export type UnpackMessage = UnpackResult | "needsRoom";

/** The matches on the host come first. */
const NICENESS = 10;
const OOM_SCORE_ADJUSTMENT = 1000;

function finish(result: UnpackResult): void {
  process.send?.(result, () => process.exit(0));
}

function fail(error: unknown): void {
  finish({ error: { message: messageOf(error), isDueToDisk: diskProblem(error) !== undefined } });
}

async function makeRoom(): Promise<void> {
  process.channel?.ref();
  process.send?.("needsRoom" satisfies UnpackMessage);
  await once(process, "message");
  process.channel?.unref();
}

const [archive = "", folder = ""] = process.argv.slice(2);
process.on("uncaughtException", fail).on("disconnect", () => process.exit(1));
// If the archive leaves a stream waiting for ever, this process then has nothing to do, and exits.
process.channel?.unref();
setPriority(Math.max(NICENESS, getPriority()));
preferForOomKill(process.pid, OOM_SCORE_ADJUSTMENT);
unpack(archive, folder, makeRoom).then(finish, fail);
