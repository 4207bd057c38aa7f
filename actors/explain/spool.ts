import type { Cause } from "../../protocol/explanation.js";
import type { SpoolStatus } from "../../protocol/messages/host-files.js";
import { counted, mebibytes } from "../../protocol/words.js";

export const CHECK_STORE =
  "Check that the store is up, that this host can reach it, and the servers' --store flags and credentials. Uploads then go on by themselves.";

/** What a host's agent says of the logs and files that it has yet to store. */
export function explainSpool({ waiting, waitingBytes, bytesMax, problem, dropped }: SpoolStatus): Cause[] {
  const causes: Cause[] = [];
  const ended = (count: number): string => counted(count, "match or server", "matches or servers");
  if (problem && waiting > 0) {
    const room = `They take ${mebibytes(waitingBytes)}, and past ${mebibytes(bytesMax)} the oldest are dropped.`;
    const message = `The logs and files of ${ended(waiting)} wait for the store: ${problem}. ${room}`;
    causes.push({ code: "FilesWaiting", message, nextStep: CHECK_STORE });
  }
  if (dropped > 0) {
    const message = `In the last day it has dropped logs or files of ${ended(dropped)}, which it could neither store nor keep.`;
    causes.push({ code: "FilesDropped", message, nextStep: "Each match's status.filesMessage says what it has lost." });
  }
  return causes;
}
