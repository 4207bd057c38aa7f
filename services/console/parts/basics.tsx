import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Page } from "../../../protocol/console.js";
import { actorPage, type ActorName } from "../data/addresses.js";
import type { RequestError } from "../data/api.js";
import { endOf, formatNumber, sentence, toneOf, type Tone } from "../data/format.js";
import { setQuery, useQuery } from "../data/router.js";

interface CardProps {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

export function Card({ title, note, tools, class: name = "", children }: CardProps): VNode {
  return (
    <section class={`card ${name}`} aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="note">{note}</span>
        {tools}
      </header>
      {children}
    </section>
  );
}

interface HeadingProps {
  title: string;
  above?: ComponentChildren;
  badges?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, above, badges, children }: HeadingProps): VNode {
  useEffect(() => void (document.title = `${title} · Stadion`), [title]);
  return (
    <div class="heading">
      <div>
        {above && <div class="trail">{above}</div>}
        <div class="title">
          <h1>{title}</h1>
          {badges}
        </div>
      </div>
      {children}
    </div>
  );
}

export function Badge({ state }: { state: string }): VNode {
  return <span class={`badge tone-${toneOf(state)}`}>{state}</span>;
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

/** Shown while data is loading, or when it could not be loaded. */
export function Pending({ error }: { error?: RequestError }): VNode {
  return <Empty>{error ? `${sentence(error.message)}.` : "Loading…"}</Empty>;
}

export function Stat({ label, value, of, tone }: { label: string; value: number; of?: number; tone?: Tone }): VNode {
  return (
    <div class={`stat ${tone ? `tone-${tone}` : ""}`}>
      <dt>{label}</dt>
      <dd>
        {formatNumber(value)} {of !== undefined && <small>of {formatNumber(of)}</small>}
      </dd>
    </div>
  );
}

/** A name or an image that is cut in the middle where it does not fit, since such names differ at their ends. */
export function Name({ text }: { text: string }): VNode {
  const end = endOf(text);
  return (
    <span class="cut" data-end={end} title={text}>
      <span>
        {text.slice(0, text.length - end.length)}
        <span>{end}</span>
      </span>
    </span>
  );
}

export function ActorLink({ actor, children }: { actor: ActorName; children?: ComponentChildren }): VNode {
  return <a href={actorPage(actor)}>{children ?? <Name text={actor.name} />}</a>;
}

/** Parts of a whole, in proportion. What they leave of `total` stays empty. */
export function Bar({ parts, total }: { parts: [state: string, count: number][]; total: number }): VNode {
  const label = parts.map(([state, count]) => `${formatNumber(count)} ${state}`).join(", ");
  return (
    <span class="bar" role="img" aria-label={label} title={label}>
      {parts.map(
        ([state, count]) =>
          count > 0 && <i class={`tone-${toneOf(state)}`} style={{ width: `${(100 * count) / total}%` }} />,
      )}
    </span>
  );
}

/** A column whose title begins with # holds numbers. */
export function Table({ columns, children }: { columns: string[]; children: ComponentChildren }): VNode {
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col" class={column.startsWith("#") ? "number" : undefined}>
                {column.replace("#", "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Search({ label }: { label: string }): VNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={useQuery("q")}
      onInput={({ currentTarget }) => setQuery({ q: currentTarget.value, offset: undefined })}
    />
  );
}

export function Pager({ page: { rows, total, offset }, limit }: { page: Page<unknown>; limit: number }): VNode | null {
  if (total <= limit) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <span>
        {formatNumber(offset + 1)}–{formatNumber(offset + rows.length)} of {formatNumber(total)}
      </span>
      <div class="segmented">
        <button disabled={offset === 0} onClick={() => setQuery({ offset: Math.max(0, offset - limit) })}>
          Previous
        </button>
        <button disabled={offset + limit >= total} onClick={() => setQuery({ offset: offset + limit })}>
          Next
        </button>
      </div>
    </nav>
  );
}
