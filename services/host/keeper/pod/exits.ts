import type { StartInputs } from "../../../../protocol/messages/host-keeper.js";
import type { Fault } from "../../../../protocol/messages/host-runtime.js";
import { spellingsOfSecrets, withoutValues } from "../../../../protocol/secrets/text.js";
import { HOST_OUT_OF_MEMORY } from "../../../../protocol/words.js";
import type { Exit } from "../launcher.js";

export const MAY_BE_DUE_TO_DISK = ["StartFailed", "Crashed", "HealthCheckFailed"];
export const KEEPER_LOST: Fault = {
  code: "KeeperLost",
  message: "the game's keeper died, so the game might not hear of an allocation",
};

/** The end of a sentence about a container. */
export function describeExit({ code, signal, outOfMemory, isHostOutOfMemory }: Exit): string {
  if (isHostOutOfMemory) return `${HOST_OUT_OF_MEMORY}: raise resources.requests.memory to what games use`;
  if (outOfMemory) return "passed its memory limit: raise resources.limits.memory, or find the leak";
  if (signal) return `was ended by ${signal}`;
  return code === undefined
    ? "has gone: it ended, or its host restarted, with no keeper to see why"
    : `exited with code ${code}`;
}

/** For a game that nobody had asked to stop. */
export function faultOfExit(exit: Exit): Fault | undefined {
  if (exit.code === 0 && !exit.outOfMemory) return undefined;
  const isKnown = exit.code !== undefined || exit.signal !== undefined;
  const code = exit.outOfMemory ? "OOMKilled" : isKnown ? "Crashed" : "ProcessMissing";
  return { code, message: `the game ${describeExit(exit)}` };
}

/** A game's last lines go into events and status, where whoever may not read a Secret can see them. */
export function withoutSecrets(text: string, { secrets }: StartInputs): string {
  return withoutValues(text, spellingsOfSecrets(Object.values(secrets)), "***");
}
