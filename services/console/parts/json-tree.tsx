import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatExactTime } from "../data/format.js";

const ENTRIES_SHOWN_MAX = 200;
const TIME_KEY = /(?:At|Until|^at|^since|^until)$/;

function Entry({ name, value }: { name: string; value: unknown }): VNode {
  const [isOpen, setOpen] = useState(name === "status" || name === "reason");
  if (typeof value !== "object" || value === null) {
    const isTime = typeof value === "number" && TIME_KEY.test(name);
    return (
      <li>
        <span class="muted">{name}:</span>{" "}
        <span class={typeof value} title={isTime ? new Date(value).toJSON() : undefined}>
          {isTime && value > 0 && value < 8e15 ? formatExactTime(value) : String(value)}
        </span>
      </li>
    );
  }
  const size = Object.keys(value).length;
  return (
    <li>
      <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          {name} <span class="muted">{Array.isArray(value) ? `[${size}]` : `{${size}}`}</span>
        </summary>
        {isOpen && <JsonTree value={value} />}
      </details>
    </li>
  );
}

/** Only what is unfolded is drawn. */
export function JsonTree({ value }: { value: object }): VNode {
  const entries = Object.entries(value) as [string, unknown][];
  return (
    <ul class="json">
      {entries.slice(0, ENTRIES_SHOWN_MAX).map(([name, each]) => (
        <Entry key={name} name={name} value={each} />
      ))}
      {entries.length > ENTRIES_SHOWN_MAX && <li class="muted">and {entries.length - ENTRIES_SHOWN_MAX} more</li>}
    </ul>
  );
}
