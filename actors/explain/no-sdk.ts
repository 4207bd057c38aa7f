/** The waits and failures of `spec.probe` and `spec.onAllocate`, which a host tells in its notes. */
import type { Cause } from "../../protocol/explanation.js";
import type { RecordOf } from "../../protocol/records/index.js";
import type { GameServerSpec } from "../../protocol/resources/index.js";
import {
  counted,
  HOOK_FAILED,
  HOOK_RUNNING,
  PROBE_FAILING,
  PROBE_NOT_PASSED,
  PROBE_SKIPPED,
} from "../../protocol/words.js";
import { isHeld } from "../game-server/states.js";
import { command, sentence, type Facts } from "./facts.js";

type Server = RecordOf<"GameServer">;

export const CHECK_THE_PROBE =
  "Check that spec.probe fits the game, and that the game listens on the port that it is told, such as $(PORT).";

export function probeOf({ namespace, data }: Server, facts: Facts): GameServerSpec["probe"] {
  if (data.set === undefined) return data.spec?.probe;
  return facts.get("GameServerSet", namespace, data.set)?.data.spec.template.spec.probe;
}

const notesOf = ({ data }: Server): string[] => data.hostNote?.split("; ") ?? [];

/** For the server that has waited longest for its probe's first success. `opening` says how many do. */
export function explainProbeWait(server: Server, opening: string): Cause {
  const note = notesOf(server).find((each) => each.startsWith(PROBE_NOT_PASSED) || each.startsWith(PROBE_SKIPPED));
  if (!note) return { code: "Starting", message: opening };
  const seen = note.replace(PROBE_NOT_PASSED, "at the last try");
  const logs = command(`logs ${server.name}`, server.namespace);
  const nextStep = `It may still be loading: ${logs} shows its output. ${CHECK_THE_PROBE}`;
  return { code: "NeverReady", message: `${opening} ${sentence(seen)}`, nextStep };
}

/** For a server that has been Ready. */
export function explainProbeAndHook(server: Server): Cause[] {
  const logs = command(`logs ${server.name}`, server.namespace);
  return notesOf(server).flatMap((note): Cause | [] => {
    // A field keeps its spelling.
    const message = note.startsWith("onAllocate") ? `${note}.` : sentence(note);
    if (note.startsWith(PROBE_FAILING)) {
      const nextStep = `Unless health is disabled, the server ends after health.failureThreshold failures in a row. ${logs} shows its output.`;
      return { code: "ProbeFails", message, nextStep };
    }
    if (note.startsWith(PROBE_SKIPPED))
      return { code: "ProbeFails", message, nextStep: "Meanwhile its health and its players are not known." };
    if (note.startsWith(HOOK_RUNNING))
      return { code: "Waiting", message, nextStep: `Later allocations wait their turn. ${logs} has its output.` };
    if (!note.startsWith(HOOK_FAILED)) return [];
    const nextStep = `The match plays on, but the game may not have heard of that allocation. ${logs} has the command's output.`;
    return { code: "OnAllocateFails", message, nextStep };
  });
}

/** For a fleet: one cause for each kind of failure, with its first server as the example. */
export function explainProbesAndHooks(servers: Server[]): Cause[] {
  const found = servers
    .filter(({ state, data }) => data.hostNote && (state === "Ready" || isHeld(state)))
    .map((server) => ({ name: server.name, causes: explainProbeAndHook(server) }));
  const troubles = { OnAllocateFails: "onAllocate has failed", ProbeFails: "spec.probe does not pass" };
  return Object.entries(troubles).flatMap(([code, trouble]) => {
    const affected = found.flatMap(({ name, causes }) => {
      const cause = causes.find((each) => each.code === code);
      return cause ? { ...cause, message: `${name}: ${cause.message}` } : [];
    });
    const [first] = affected;
    return first ? { ...first, message: `${trouble} on ${counted(affected.length, "server")}. ${first.message}` } : [];
  });
}
