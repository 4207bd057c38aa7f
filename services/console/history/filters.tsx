import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { withQuery } from "../data/api.js";
import { address, goTo, useQuery } from "../data/router.js";

export const SPANS: Record<string, { label: string; minutes: number }> = {
  "15m": { label: "Last 15 minutes", minutes: 15 },
  "1h": { label: "Last hour", minutes: 60 },
  "24h": { label: "Last 24 hours", minutes: 24 * 60 },
  "7d": { label: "Last 7 days", minutes: 7 * 24 * 60 },
};
const BETWEEN = "between";

interface FieldProps {
  label: string;
  /** The parameter of the page's address that it shows and sets. */
  name: string;
}

export function TextField({ label, name, class: kind }: FieldProps & { class?: string }): VNode {
  const value = useQuery(name);
  const [typed, setTyped] = useDraft(value);
  return (
    <label class={kind}>
      {label}
      <input
        name={name}
        value={typed}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
    </label>
  );
}

/** What somebody has entered, until the address gives the field another value. */
function useDraft(value: string): [string, (entered: string) => void] {
  const shown = address.use();
  const [draft, setDraft] = useState({ shown, entered: value });
  return [draft.shown === shown ? draft.entered : value, (entered) => setDraft({ shown, entered })];
}

/** A link may name a choice that is not offered. It is shown too, so that the field says what was asked. */
export function ChoiceField({ label, name, choices }: FieldProps & { choices: string[] }): VNode {
  const asked = useQuery(name);
  const value = choices.find((choice) => choice.toLowerCase() === asked.toLowerCase()) ?? asked;
  return (
    <label>
      {label}
      <select
        name={name}
        aria-label={label}
        value={value}
        onChange={({ currentTarget }) => currentTarget.form?.requestSubmit()}
      >
        {[...new Set(["", ...choices, value])].map((choice) => (
          <option key={choice} value={choice}>
            {choice || "Any"}
          </option>
        ))}
      </select>
    </label>
  );
}

const isTime = (text: string): boolean => text.includes("T") && !Number.isNaN(Date.parse(text));

function localTimeOf(text: string): string {
  if (!isTime(text)) return "";
  const time = new Date(text);
  return new Date(time.getTime() - 60_000 * time.getTimezoneOffset()).toISOString().slice(0, 19);
}

function TimeField({ label, name }: FieldProps): VNode {
  const [entered, setEntered] = useDraft(localTimeOf(useQuery(name)));
  return (
    <label class="moment">
      {label}
      <input
        type="datetime-local"
        step={1}
        name={name}
        value={entered}
        onInput={({ currentTarget }) => setEntered(currentTarget.value)}
      />
    </label>
  );
}

function TimeFields(): VNode {
  const [since, until] = [useQuery("since"), useQuery("until")];
  const [span, setSpan] = useDraft(isTime(since) || until ? BETWEEN : since);
  function choose({ value, form }: HTMLSelectElement): void {
    setSpan(value);
    if (value !== BETWEEN) form?.requestSubmit();
  }
  return (
    <>
      <label>
        Time
        <select name="span" aria-label="Time" value={span} onChange={({ currentTarget }) => choose(currentTarget)}>
          {[...new Set(["", ...Object.keys(SPANS), BETWEEN, span])].map((each) => (
            <option key={each} value={each}>
              {each === BETWEEN ? "Between…" : each ? (SPANS[each]?.label ?? `Last ${each}`) : "Any"}
            </option>
          ))}
        </select>
      </label>
      {span === BETWEEN && <TimeField label="From" name="since" />}
      {span === BETWEEN && <TimeField label="Until" name="until" />}
    </>
  );
}

/** Times go into the address in UTC, so that a link means the same in every time zone. */
function queryOf(form: HTMLFormElement): Record<string, string | undefined> {
  const entered = [...new FormData(form)].map(([name, value]) => [name, (value as string).trim()] as const);
  const { span, since, until, ...others } = Object.fromEntries(entered);
  const inUtc = (time?: string): string | undefined => time && new Date(time).toISOString().replace(".000", "");
  return { ...others, ...(span === BETWEEN ? { since: inUtc(since), until: inUtc(until) } : { since: span }) };
}

/** A search, which lives in the page's address. It has the given fields, and those for the time. */
export function Filters({ children }: { children: ComponentChildren }): VNode {
  const { pathname, search } = address.use();
  function submit(event: Event): void {
    event.preventDefault();
    goTo(withQuery(pathname, queryOf(event.currentTarget as HTMLFormElement)));
  }
  return (
    <form class="filters" role="search" onSubmit={submit}>
      {children}
      <TimeFields />
      <div>
        <button class="primary">Search</button>
        {search && <a href={pathname}>Clear</a>}
      </div>
    </form>
  );
}
