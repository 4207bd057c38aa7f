import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { senderOf } from "../data/addresses.js";
import { formatExactTime } from "../data/format.js";
import { setQuery, useQuery } from "../data/router.js";
import { foldRepeats, type Step } from "../data/timeline.js";
import { Badge, Card, Empty } from "./basics.js";

function senderText(sender: string): string {
  const actor = senderOf(sender);
  return actor ? `${actor.kind} ${actor.name}` : sender;
}

/** `steps` has the oldest first. */
export function Timeline({ steps, chosen }: { steps: Step[]; chosen: Step | undefined }): VNode {
  const list = useRef<HTMLOListElement>(null);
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

  useEffect(() => {
    const button = list.current?.querySelector<HTMLElement>("[aria-current]");
    button?.scrollIntoView({ block: "nearest" });
    if (list.current?.contains(document.activeElement)) button?.focus();
  }, [chosen?.key]);

  function onKeyDown(event: KeyboardEvent): void {
    const move = { ArrowDown: goOlder, ArrowUp: goNewer, Escape: () => choose(undefined) }[event.key];
    if (move) event.preventDefault();
    move?.();
  }

  const tools = (
    <div class="segmented">
      <button disabled={!older} onClick={goOlder}>
        Back
      </button>
      <button disabled={!chosen} onClick={goNewer}>
        Forward
      </button>
      <button aria-pressed={!chosen} onClick={() => choose(undefined)}>
        Live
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
          <li key={step.key}>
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
        ))}
      </ol>
      <label class="toggle">
        <input type="checkbox" checked={movesOnly} onChange={() => setQuery({ moves: movesOnly ? undefined : 1 })} />
        Only changes of state
      </label>
    </Card>
  );
}
