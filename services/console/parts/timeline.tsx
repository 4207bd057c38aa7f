import { Fragment, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Handover } from "../../../protocol/console.js";
import { senderOf } from "../data/addresses.js";
import { formatExactTime } from "../data/format.js";
import { liveness } from "../data/liveness.js";
import { setQuery, useQuery } from "../data/router.js";
import { foldRepeats, type Step } from "../data/timeline.js";
import { Badge, Card, Empty } from "./basics.js";

function senderText(sender: string): string {
  const actor = senderOf(sender);
  return actor ? `${actor.kind} ${actor.name}` : sender;
}

function HandoverMark({ handover: { at, from, to, shards } }: { handover: Handover }): VNode {
  return (
    <li class="handover tone-warn">
      <b>{from === to ? "Shard reloaded" : "Failover or hand-over"}</b>
      <time>{formatExactTime(at)}</time>
      <span>
        {to} took shard {shards[0]} {from === to ? "again" : `from ${from}`}
      </span>
    </li>
  );
}

/** Scrolls the list and not the page, which would take the chart out of sight. */
function scrollTo(list: HTMLElement, row: HTMLElement): void {
  const [room, { top, bottom }] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
  list.scrollTop += Math.min(top - room.top, Math.max(0, bottom - room.bottom));
}

interface TimelineProps {
  /** Oldest first. */
  steps: Step[];
  chosen: Step | undefined;
  /** Newest first. */
  handovers: Handover[];
}

export function Timeline({ steps, chosen, handovers }: TimelineProps): VNode {
  const list = useRef<HTMLOListElement>(null);
  const { isLive } = liveness.use();
  const movesOnly = useQuery("moves") !== "";
  const rows = foldRepeats(
    steps.filter((step) => !movesOnly || step.from !== step.to || step === chosen),
    chosen,
  );
  const shown = rows.map(({ step }) => step);
  const position = chosen ? shown.indexOf(chosen) : -1;
  // Live already shows the newest step's state, so the first step back goes past it.
  const older = shown[position < 0 ? Math.min(1, shown.length - 1) : position + 1];
  const choose = (step: Step | undefined): void => setQuery({ at: step?.key });
  const goOlder = (): void => older && choose(older);
  const goNewer = (): void => choose(shown[position - 1]);

  const goLive = (): void => choose(undefined);

  useEffect(() => {
    const button = list.current?.querySelector<HTMLElement>(chosen ? "[aria-current]" : "button");
    if (!list.current || !button) return;
    if (chosen) scrollTo(list.current, button);
    else list.current.scrollTop = 0;
    if (list.current.contains(document.activeElement)) button.focus({ preventScroll: true });
  }, [chosen?.key]);

  function onKeyDown(event: KeyboardEvent): void {
    const moves = { ArrowDown: goOlder, ArrowLeft: goOlder, ArrowUp: goNewer, ArrowRight: goNewer, Escape: goLive };
    const move = event.altKey || event.metaKey ? undefined : moves[event.key as keyof typeof moves];
    if (move) event.preventDefault();
    move?.();
  }

  /** The hand-overs between a row and the one above it. */
  const marksAbove = (index: number): VNode[] =>
    handovers
      .filter(({ at }) => at > (shown[index]?.at ?? -Infinity) && at <= (shown[index - 1]?.at ?? Infinity))
      .map((handover) => <HandoverMark key={handover.at} handover={handover} />);

  // A button that became `disabled` would lose the focus.
  const tools = (
    <div class="segmented" onKeyDown={onKeyDown}>
      <button aria-disabled={!older} onClick={goOlder}>
        Back
      </button>
      <button aria-disabled={!chosen} onClick={goNewer}>
        Forward
      </button>
      <button aria-pressed={!chosen} onClick={goLive}>
        {isLive ? "Live" : "Latest"}
      </button>
    </div>
  );
  return (
    <Card title="Timeline" tools={tools} class="timeline">
      {shown.length === 0 && (
        <Empty>Nothing has {movesOnly ? "moved it" : "happened"} since its shard was loaded.</Empty>
      )}
      <ol ref={list} onKeyDown={onKeyDown}>
        {rows.map(({ step, count }, index) => (
          <Fragment key={step.key}>
            {marksAbove(index)}
            <li>
              <button
                aria-current={step === chosen ? "step" : undefined}
                tabindex={index === Math.max(0, position) ? 0 : -1}
                onClick={() => choose(step)}
              >
                <span class="event">
                  {step.event} {count > 1 && <small>×{count}</small>}
                </span>
                <time>{formatExactTime(step.at)}</time>
                {step.from !== step.to && (
                  <span class="move">
                    {step.from} → <Badge state={step.to} />
                  </span>
                )}
                <span class="muted">from {senderText(step.sender)}</span>
                {step.reason && <span class="reason">{step.reason}</span>}
              </button>
            </li>
          </Fragment>
        ))}
        {marksAbove(shown.length)}
      </ol>
      <label class="toggle">
        <input type="checkbox" checked={movesOnly} onChange={() => setQuery({ moves: movesOnly ? undefined : 1 })} />
        Only changes of state
      </label>
    </Card>
  );
}
