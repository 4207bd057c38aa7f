/** The small parts that the pages of the history share. */
import type { VNode } from "preact";
import type { ShownGap } from "../../../protocol/messages/index.js";
import type { MatchOutcome } from "../../../protocol/resources/index.js";
import { formatNumber, formatTime } from "../data/format.js";
import { formatDay, OUTCOMES } from "../data/history.js";

export function OutcomeBadge({ outcome }: { outcome: MatchOutcome }): VNode {
  return <span class={`badge tone-${OUTCOMES[outcome].tone}`}>{outcome}</span>;
}

/** In the browser's time zone, with UTC for whoever points at it. */
export function Moment({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={at}>
      {formatDay(Date.parse(at))} {formatTime(Date.parse(at))}
    </time>
  );
}

export function GapNote({ gap: { dropped, since, until, message } }: { gap: ShownGap }): VNode {
  if (dropped === undefined || !since || !until) return <p class="gap">{message}</p>;
  return (
    <p class="gap">
      <b>
        Gap: {formatNumber(dropped)} {dropped === 1 ? "entry is" : "entries are"} missing
      </b>{" "}
      between <Moment at={since} /> and <Moment at={until} />. The history could not store them in time, and does not
      know whose they were.
    </p>
  );
}
