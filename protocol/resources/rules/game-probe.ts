import { RE2JS } from "re2js";
import { messageOf } from "../../errors.js";
import { bytesOfProbe, PROBE_BYTES_MAX, PROBE_CHECKS, probedPortIndex } from "../game-probe.js";
import type { GameServerSpec } from "../game-server.js";
import { defaultGameServerSpec } from "../game-server-defaults.js";
import type { Field } from "../problems.js";

const PATTERN_LENGTH_MAX = 256;
/** A match takes at most this many steps for each character. Counted repeats make a short pattern a large program. */
const PATTERN_STEPS_MAX = 500;

function checkCommand(command: string[], at: Field): void {
  if (!at.isSound) return;
  if (!command[0]) at.required("the program to run", 'give it and its arguments, as in ["./rcon", "status"]');
  const index = command.findIndex((word) => word.includes("\0"));
  if (index >= 0) at.child(index).invalid(command[index], "it holds a zero byte", "remove that byte");
}

function checkPort(name: string | undefined, spec: GameServerSpec, at: Field): void {
  const { ports } = defaultGameServerSpec(spec);
  if (!at.isSound || probedPortIndex(ports, name) >= 0) return;
  const names = ports.flatMap((port) => port.name || []);
  const remedy = names.length > 0 ? `use one of ${names.join(", ")}, or add it under ports` : "add it under ports";
  if (name) at.invalid(name, "the server has no port of this name", remedy);
  else at.required("the server has no port to probe", "add the port that the game listens on under ports");
}

function checkBytes(written: string | undefined, at: Field): void {
  if (written === undefined || !at.isSound) return;
  const bytes = bytesOfProbe(written);
  if (!bytes) at.invalid(written, "what follows 0x is not hex", "write two digits from 0 to f for each byte");
  else if (bytes.length === 0) at.invalid(written, "it is empty", "give at least one byte");
  else if (bytes.length > PROBE_BYTES_MAX) at.tooLong(written, PROBE_BYTES_MAX);
}

function checkPattern(pattern: string, at: Field): void {
  if (!pattern) return at.invalid(pattern, "it is empty", "give a part of the line that the game prints when it is up");
  if (pattern.length > PATTERN_LENGTH_MAX) return at.tooLong(pattern, PATTERN_LENGTH_MAX);
  try {
    if (RE2JS.compile(pattern).programSize() > PATTERN_STEPS_MAX)
      at.invalid(pattern, "it is too costly to match", "use + or * in place of large counts such as {500}");
  } catch (error) {
    const remedy = String.raw`write RE2, which has no look-around or back-references, and put \ before a literal ( or [`;
    at.invalid(pattern, messageOf(error), remedy);
  }
}

/** `spec.probe` and `spec.onAllocate`. `at` is the spec. */
export function checkProbeAndHook(spec: GameServerSpec, at: Field): void {
  const { probe, onAllocate } = spec;
  if (onAllocate) checkCommand(onAllocate.command, at.child("onAllocate", "command"));
  const here = at.child("probe");
  if (!probe || !here.isSound) return;
  const [first, second] = PROBE_CHECKS.filter((check) => probe[check] !== undefined);
  if (!first)
    return here.required("a probe has exactly one check", `give one of ${PROBE_CHECKS.join(", ")}, as in "tcp: {}"`);
  if (second)
    here.child(second).forbidden(probe[second], `a probe has exactly one check`, `remove ${second}, or ${first}`);
  for (const check of ["query", "tcp", "udp", "httpGet"] as const) {
    if (probe[check] && at.child("ports").isSound) checkPort(probe[check].port, spec, here.child(check, "port"));
  }
  checkBytes(probe.udp?.send, here.child("udp", "send"));
  checkBytes(probe.udp?.expect, here.child("udp", "expect"));
  if (probe.exec) checkCommand(probe.exec.command, here.child("exec", "command"));
  if (probe.logLine !== undefined) checkPattern(probe.logLine, here.child("logLine"));
  if (probe.endWhenEmptySeconds !== undefined && !probe.query) {
    here
      .child("endWhenEmptySeconds")
      .invalid(probe.endWhenEmptySeconds, "only a query counts players", "use query, or lifetime.allocatedSeconds");
  }
}
