import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Page } from "../../../protocol/console.js";
import { actorPage, type ActorName } from "../data/addresses.js";
import type { RequestError } from "../data/api.js";
import { endOf, formatNumber, plainOutput, sentence, toneOf, withShortDigest, type Tone } from "../data/format.js";
import { liveness } from "../data/liveness.js";
import { setQuery, useOffset, useQuery } from "../data/router.js";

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

/** A verdict on the present, which is given only while the page is live. */
export function Health({ state }: { state: string }): VNode {
  if (liveness.use().isLive) return <Badge state={state} />;
  return (
    <span class="badge unknown tone-quiet" title={`Last seen: ${state}`}>
      Unknown
    </span>
  );
}

/** For a link that names something that is not there. */
export function Notice({ children }: { children: ComponentChildren }): VNode {
  return (
    <p class="notice" role="status">
      {children}
    </p>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

/** Shown while data is loading, or when it could not be loaded. */
export function Pending({ error }: { error?: RequestError }): VNode {
  return <Empty>{error ? `${sentence(error.message)}.` : "Loading…"}</Empty>;
}

interface StatProps {
  label: string;
  /** Undefined if it is not known. */
  value: number | undefined;
  of?: number;
  tone?: Tone;
}

export function Stat({ label, value, of, tone }: StatProps): VNode {
  return (
    <div class={`stat ${tone ? `tone-${value === undefined ? "quiet" : tone}` : ""}`}>
      <dt>{label}</dt>
      <dd>
        {value === undefined ? "Unknown" : formatNumber(value)}{" "}
        {of !== undefined && value !== undefined && <small>of {formatNumber(of)}</small>}
      </dd>
    </div>
  );
}

/** A name or an image that is cut in the middle where it does not fit, since such names differ at their ends. */
export function Name({ text, title = text }: { text: string; title?: string }): VNode {
  const end = endOf(text);
  return (
    <span class="cut" data-end={end} title={title}>
      <span>
        {text.slice(0, text.length - end.length)}
        <span>{end}</span>
      </span>
    </span>
  );
}

/** Without its registry and folders, which seldom differ. */
export function ImageName({ image }: { image: string }): VNode {
  return <Name text={withShortDigest(image.slice(image.lastIndexOf("/") + 1))} title={image} />;
}

/** What a game wrote, scrolled to its end, where the cause of a crash is. */
export function Output({ text }: { text: string }): VNode {
  return (
    <div class="scroll output" tabindex={0}>
      <pre>{plainOutput(text)}</pre>
    </div>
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

function OffsetNotice({ total }: { total: number }): VNode | null {
  const [text, offset] = [useQuery("offset"), useOffset()];
  if (text !== "" && Number(text) !== offset)
    return <Notice>The link’s offset, “{text}”, is not a number of rows, so this is the first page.</Notice>;
  if (offset === 0 || offset < total) return null;
  return (
    <Notice>The link’s offset, {formatNumber(offset)}, is past the end of the list, so this is the last page.</Notice>
  );
}

export function Pager({ page: { rows, total, offset }, limit }: { page: Page<unknown>; limit: number }): VNode {
  const notice = <OffsetNotice total={total} />;
  if (total <= limit && offset === 0) return notice;
  return (
    <nav class="pager" aria-label="Pages">
      {notice}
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
