import type { Cause } from "../../protocol/explanation.js";
import type { SpoolStatus } from "../../protocol/messages/host-files.js";
import { counted, mebibytes } from "../../protocol/words.js";
import { SAFE_TO_STOP } from "./host.js";

const CHECK_STORE =
  "Check that the store is up, that this host can reach it, and the servers' --store flags and credentials. Uploads then go on by themselves.";

function explainSpool({ waiting, waitingBytes, bytesMax, problem, dropped }: SpoolStatus, isDrained: boolean): Cause[] {
  const causes: Cause[] = [];
  const ended = (count: number): string => counted(count, "match or server", "matches or servers");
  if (problem && waiting > 0) {
    const room = `They take ${mebibytes(waitingBytes)}, and past ${mebibytes(bytesMax)} the oldest are dropped.`;
    const message = `The logs and files of ${ended(waiting)} wait for the store: ${problem}. ${room}`;
    causes.push({ code: "FilesWaiting", message, nextStep: CHECK_STORE });
  } else if (isDrained && waiting > 0) {
    const message = `The logs and files of ${ended(waiting)} are being uploaded: ${mebibytes(waitingBytes)}.`;
    causes.push({ code: "FilesWaiting", message });
  }
  if (dropped > 0) {
    const message = `In the last day it has dropped logs or files of ${ended(dropped)}, which it could neither store nor keep.`;
    causes.push({ code: "FilesDropped", message, nextStep: "Each match's status.filesMessage says what it has lost." });
  }
  return causes;
}

/** A host's causes, with what its agent says of the logs and files that it has yet to store. */
export function withSpool(causes: Cause[], spool: SpoolStatus): Cause[] {
  const drained = causes.find(({ message }) => message === SAFE_TO_STOP);
  const ofFiles = explainSpool(spool, drained !== undefined);
  if (ofFiles.length === 0) return causes;
  const message = "It is drained, but what it has yet to store would be lost with its disk.";
  const others = causes.filter(({ code }) => code !== "AllIsWell");
  return [
    ...others.map((cause) => (cause === drained && spool.waiting > 0 ? { ...cause, message } : cause)),
    ...ofFiles,
  ];
}
