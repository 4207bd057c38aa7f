import type { Cause, CauseCode, Explanation } from "../../protocol/explanation.js";
import { formatAge, type Match, type MatchOutcome } from "../../protocol/resources/index.js";
import { NO_STORE, shellWord, WAITING_FOR_STORE } from "../../protocol/words.js";
import { HOST_OUT_OF_MEMORY } from "../../protocol/words.js";
import { command, sentence } from "./facts.js";
import { FIND_MEMORY_USERS } from "./failure.js";

const CODES: Record<MatchOutcome, CauseCode> = {
  Running: "AllIsWell",
  Finished: "Ended",
  Crashed: "GameExits",
  Unhealthy: "HealthCheckFails",
  OOMKilled: "OutOfMemory",
  Expired: "Ended",
  Drained: "Ended",
  Ended: "Ended",
  HostLost: "SilentHost",
};

function nextStepOf({ metadata: { name, namespace }, status }: Match): string | undefined {
  const logs = `${command(`logs ${name}`, namespace)} shows the game's output`;
  const [file] = status.files ?? [];
  // A game names its files, and people paste this.
  const copy = file && command(`cp ${shellWord(`${name}:${file.path}`)} .`, namespace);
  const evidence = copy ? `${logs}, and ${copy} fetches a file` : logs;
  switch (status.outcome) {
    case "Crashed":
    case "Unhealthy":
      return `${evidence}.`;
    case "OOMKilled":
      if (status.message?.includes(HOST_OUT_OF_MEMORY)) return `${FIND_MEMORY_USERS}.`;
      return `Raise the container's memory limit, or find what grew: ${evidence}.`;
    case "HostLost":
      return `See ${command(`why host ${status.nodeName}`)}. If the host returns with this match, the record is corrected.`;
    default:
      return undefined;
  }
}

function explainFiles({ status: { filesMessage, nodeName } }: Match): Cause[] {
  if (!filesMessage) return [];
  const cause = { message: sentence(filesMessage) };
  if (filesMessage.includes(WAITING_FOR_STORE))
    return [{ ...cause, code: "FilesWaiting", nextStep: `${command(`why host ${nodeName}`)} says why.` }];
  return [{ ...cause, code: filesMessage.startsWith(NO_STORE) ? "NoStore" : "FilesDropped" }];
}

/** `ofServer` is what is known of a running match's server. */
export function explainMatch(match: Match, now: number, ofServer?: Explanation): Explanation {
  const { name, namespace = "" } = match.metadata;
  const { outcome, message = "", gameServerName, nodeName, startedAt, endedAt } = match.status;
  const lasted = formatAge((endedAt ? Date.parse(endedAt) : now) - Date.parse(startedAt));
  const where = `on ${gameServerName}, on the host ${nodeName}`;
  const about = { kind: "Match", namespace, name };
  if (!endedAt) {
    const summary = `Match ${name} began ${lasted} ago ${where}, and no end has been recorded.`;
    return {
      ...about,
      summary,
      causes: ofServer?.causes ?? [{ code: "Waiting", message: "It has just ended: ask again." }],
    };
  }
  const ago = formatAge(now - Date.parse(endedAt));
  const cause: Cause = { code: CODES[outcome], message: sentence(message), nextStep: nextStepOf(match) };
  return {
    ...about,
    summary: `Match ${name} ended ${ago} ago as ${outcome}, after ${lasted} ${where}.`,
    causes: [cause, ...explainFiles(match)],
  };
}
