import type { VNode } from "preact";
import type { AuditItem } from "../../../protocol/audit.js";
import type { AuditView } from "../../../protocol/console-history.js";
import { useAnswer } from "../data/answer.js";
import { withQuery } from "../data/api.js";
import type { Tone } from "../data/format.js";
import { address } from "../data/router.js";
import { ChoiceField, Filters, TextField } from "../history/filters.js";
import { HISTORY_EVERY_MS, HistoryList } from "../history/history-list.js";
import { Moment } from "../history/marks.js";
import { Heading } from "../parts/basics.js";

const COLUMNS = ["Time", "By", "Verb", "Object", "Summary"];
const KINDS_EVERY_MS = 60_000;
const VERBS: [Tone, string[]][] = [
  ["good", ["create", "promote", "resume", "uncordon"]],
  ["warn", ["abort", "undo", "pause", "cordon", "drain", "exec", "cp"]],
  ["bad", ["delete", "end", "restore", "rotate"]],
];

function Row({ entry: { at, by, verb, kind, namespace, name, summary } }: { entry: AuditItem }): VNode {
  const [tone = "moving"] = VERBS.find(([, verbs]) => verbs.includes(verb)) ?? [];
  return (
    <tr>
      <td>
        <Moment at={at} />
      </td>
      <td class="by">{by}</td>
      <td>
        <span class={`badge tone-${tone}`}>{verb}</span>
      </td>
      <td class="subject">
        <a href={withQuery("/audit", { kind, name, namespace })} title="Show all entries about it">
          {name}
        </a>
        <small>{namespace ? `${kind} · ${namespace}` : kind}</small>
      </td>
      <td class="summary">{summary}</td>
    </tr>
  );
}

export function AuditPage(): VNode {
  const { search } = address.use();
  const answer = useAnswer<AuditView>(`/audit${search}`, { everyMs: HISTORY_EVERY_MS, vital: true });
  const { data: kinds } = useAnswer<string[]>("/audit-kinds", { everyMs: KINDS_EVERY_MS });
  return (
    <>
      <Heading title="Audit log">
        {kinds && !kinds.includes("Secret") && (
          <span class="muted">Entries about Secrets and credentials are shown only to an admin.</span>
        )}
      </Heading>
      <section class="card records audit" aria-label="Entries">
        <Filters>
          <ChoiceField label="Kind" name="kind" choices={kinds ?? []} />
          <TextField label="Name" name="name" />
          <TextField label="Namespace" name="namespace" />
        </Filters>
        <HistoryList
          answer={answer}
          columns={COLUMNS}
          timeOf={({ at }) => at}
          draw={(entry) => <Row key={JSON.stringify(entry)} entry={entry} />}
          none={
            search
              ? "No entry that you may read fits this search. A name must be given in full."
              : "Nothing that you may read has been changed yet."
          }
        />
      </section>
    </>
  );
}
