import { fork } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { packageRoot } from "../../../lib/system/index.js";
import type { UnpackMessage, UnpackResult } from "./unpack-main.js";

const UNPACK_MAIN = path.join(packageRoot, "dist/services/host/agent/inputs/unpack-main.js");

/** Settles only when the process has gone, so that nothing is written to a folder that is being removed. */
export async function unpackApart(
  archive: string,
  folder: string,
  makeRoom: () => Promise<void>,
  signal: AbortSignal,
): Promise<UnpackResult> {
  signal.throwIfAborted();
  const child = fork(UNPACK_MAIN, [archive, folder], { execArgv: ["--max-old-space-size=512"], stdio: "ignore" });
  const kill = (): void => void child.kill("SIGKILL");
  // Whether or not there is room now, which it finds out for itself. It may have ended meanwhile.
  const goOn = (): void => void child.send("goOn", () => {});
  let result: UnpackResult | undefined;
  child.on("message", (message: UnpackMessage) => {
    if (message === "needsRoom") makeRoom().then(goOn, goOn);
    else result ??= message;
  });
  signal.addEventListener("abort", kill);
  await once(child, "close").finally(() => signal.removeEventListener("abort", kill));
  signal.throwIfAborted();
  const message = child.signalCode ? `unpacking was ended by ${child.signalCode}` : "it is damaged or cut short";
  return result ?? { error: { message, isDueToDisk: false } };
}
