import type { Reason, ServerExit } from "../../protocol/records/index.js";
import type { Cause } from "../../protocol/explanation.js";
import {
  BUILD_FAILED,
  HOST_OUT_OF_MEMORY,
  HOST_SHORT_OF_DISK,
  PROBE_FAILED,
  PROBE_GAVE_OUT,
  PROBE_NEVER_PASSED,
  PULL_FAILED,
} from "../../protocol/words.js";
import { splitRemedy } from "./build.js";
import { command, sentence, type Facts } from "./facts.js";
import { CHECK_THE_PROBE } from "./no-sdk.js";

export interface ServerFailure {
  namespace: string;
  server: string;
  reason: Reason;
  exit?: ServerExit;
}

const STAY_UP = [
  "A start script must keep it in the foreground.",
  'If it reads console commands, give its container "stdin: true".',
];
const LAST_LINES_MAX = 10;

export const CALL_READY =
  "The game must connect to the Agones SDK on AGONES_SDK_GRPC_PORT or AGONES_SDK_HTTP_PORT, and call Ready(). " +
  "A game that has no SDK needs spec.probe instead.";

export const PASS_THE_PORT =
  'Pass the port in the template, as with args: ["--port", "$(PORT)"], or in the agent\'s --image.';

export const FIND_MEMORY_USERS = `Find the games that use more than they request, with ${command("top gameservers -A --sort-by memory")}`;
export const FREE_DISK = "Free some space on the host. resources.limits.ephemeral-storage bounds what a game may take.";

export function lastLinesOf(exit: ServerExit | undefined): string | undefined {
  return exit?.lastLines?.trimEnd().split(/\r?\n/).slice(-LAST_LINES_MAX).join("\n") || undefined;
}

/** `opening` says whose failure it is, and ends where the reason begins. */
export function explainFailure(opening: string, failure: ServerFailure, facts: Facts): Cause {
  const { namespace, server, reason, exit } = failure;
  const readLogs = `${command(`logs ${server}`, namespace)} has all of its output.`;
  const cause = (code: Cause["code"], nextStep: string, more = ""): Cause => ({
    code,
    message: sentence(`${opening}: ${reason.message}${more}`),
    lastLines: lastLinesOf(exit),
    nextStep,
  });
  if (reason.message.includes(HOST_SHORT_OF_DISK)) return cause("NotEnoughDisk", FREE_DISK);
  const isOfBuild = BUILD_FAILED.test(reason.message);
  if (reason.code === "StartFailed" && (isOfBuild || PULL_FAILED.test(reason.message))) {
    const { problem, nextStep } = splitRemedy(reason.message);
    return { code: isOfBuild ? "BuildFailed" : "CannotStart", message: sentence(`${opening}: ${problem}`), nextStep };
  }
  switch (reason.code) {
    case "Crashed":
      return cause("GameExits", `Fix the game, its command or its environment. ${readLogs}`);
    case "Exited":
    case "SdkShutdown": {
      const advice = ["A game should run until it has hosted a match.", ...(reason.code === "Exited" ? STAY_UP : [])];
      return cause("GameExits", [...advice, readLogs].join(" "), ", as soon as it had started");
    }
    case "OOMKilled":
      if (reason.message.includes(HOST_OUT_OF_MEMORY)) return cause("OutOfMemory", `${FIND_MEMORY_USERS}.`);
      return cause("OutOfMemory", `Raise resources.limits.memory in the template, or find the leak. ${readLogs}`);
    case "StorageLimitExceeded":
      return cause("OutOfStorage", `Raise that limit in the template, or have the game write less. ${readLogs}`);
    case "StartFailed":
      return cause("CannotStart", "Check the template's command, image and env, and the agent's --image mappings.");
    case "NeverReady": {
      const remedy = reason.message.startsWith(PROBE_NEVER_PASSED) ? CHECK_THE_PROBE : CALL_READY;
      return cause("NeverReady", `${remedy} If it is only slow, raise lifetime.startupSeconds. ${readLogs}`);
    }
    case "WrongPort":
      return cause("WrongPort", PASS_THE_PORT);
    case "HealthCheckFailed":
      if (reason.message.startsWith(PROBE_GAVE_OUT)) return cause("HealthCheckFails", `${LONG_PAUSES} ${readLogs}`);
      if (PROBE_FAILED.test(reason.message)) return cause("HealthCheckFails", `${MEND_PROBE} ${readLogs}`);
      return neverBecameReady(failure, facts)
        ? cause("NeverReady", `${CALL_READY} ${SLOW_START} ${readLogs}`, ", and it never called Ready()")
        : cause("HealthCheckFails", `The game must call Health() every health.periodSeconds. ${readLogs}`);
    case "HostSilent":
      return cause("SilentHost", '"stadion get hosts" shows whether it is back.');
    default:
      return cause("ServerFailed", readLogs);
  }
}

const MEND_PROBE = "Fix the game or the probe. If it is only slow to start, give it a startupProbe with more attempts.";
const LONG_PAUSES = "If the game only pauses, as for a change of map, raise health.failureThreshold.";
const SLOW_START = "If it is only slow, call Health() while it loads, or raise health.initialDelaySeconds.";

/** False also if its events are no longer kept. */
function neverBecameReady({ namespace, server }: ServerFailure, facts: Facts): boolean {
  const reasons = facts.eventsAbout({ kind: "GameServer", namespace, name: server }).map(({ reason }) => reason);
  return reasons.includes("Scheduled") && !["Ready", "Allocated", "Reserved"].some((step) => reasons.includes(step));
}
