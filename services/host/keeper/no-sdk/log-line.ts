import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../../../../protocol/errors.js";
import { shown } from "../../../../protocol/resources/problems.js";
import { CannotCheck, type Check } from "../probes/probing.js";
import type { LinesQuestion } from "./line-thread.js";
import { SideThread } from "./side-thread.js";
import type { WatchedGame } from "./watched-game.js";

/** One question holds no more, so that servers take turns. A longer line is matched in pieces. */
const PIECE_BYTES = 16 * 1024;
const NEWLINE = 10;

const thread = new SideThread<LinesQuestion, boolean>("line-thread.js");

/** Each try reads on from where the last one stopped. It has no time limit, since the game is not asked. */
export function logLineCheck(pattern: string, { logs, origin }: WatchedGame): Check {
  const { container } = origin.placement.spec;
  let offset = 0;
  let readUntil = 0;
  return async ({ signal }) => {
    for (let until = Infinity; offset < until && !signal.aborted;) {
      const { data, next, end } = await Promise.resolve()
        .then(() => logs.read(container, offset, PIECE_BYTES))
        .catch((error: unknown) => Promise.reject(new CannotCheck(`its log cannot be read (${messageOf(error)})`)));
      until = Math.min(until, end);
      if (data.length === 0 || next === readUntil) break;
      // A last line with no newline may be a prompt, so it counts, and is read again when more has come.
      const whole = data.lastIndexOf(NEWLINE) + 1;
      const isCut = whole > 0 && next < end;
      const text = stripVTControlCharacters(data.subarray(0, isCut ? whole : undefined).toString());
      if (await thread.ask({ pattern, lines: text.split(/[\r\n]+/).filter(Boolean) })) return;
      readUntil = isCut ? 0 : next;
      const isEndless = whole === 0 && (next < end || data.length === PIECE_BYTES);
      offset = isEndless ? next : next - data.length + whole;
    }
    throw new Error(
      readUntil + offset > 0 ? `no line of its output matches ${shown(pattern)}` : "it has printed nothing",
    );
  };
}
