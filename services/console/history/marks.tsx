/** The small parts that the pages of the history share. */
import type { VNode } from "preact";
import type { ShownGap } from "../../../protocol/messages/index.js";
import type { MatchOutcome } from "../../../protocol/resources/index.js";
import { formatMoment, formatNumber } from "../data/format.js";
import { OUTCOMES } from "../data/history.js";
import { Health } from "../parts/basics.js";

export function OutcomeBadge({ outcome }: { outcome: MatchOutcome }): VNode {
  // An end is a fact, but that a match still runs is known only while the page is live.
  if (outcome === "Running") return <Health state={outcome} />;
  return <span class={`badge tone-${OUTCOMES[outcome].tone}`}>{outcome}</span>;
}

/** In the browser's time zone, with UTC for whoever points at it. */
export function Moment({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={at}>
      {formatMoment(Date.parse(at))}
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
