import type { VNode } from "preact";
import { EXPLAINED_KINDS, type Explanation } from "../../../protocol/explanation.js";
import { apiPath, type ActorName } from "../data/addresses.js";
import { usePoll } from "../data/api.js";
import { sentence } from "../data/format.js";

const ROUTINE = ["Starting", "Waiting", "Behind", "Releasing", "AnalysisRunning", "Ended", "NoReplicas", "Deleting"];
const WHY_EVERY_MS = 3000;

/** What `stadion why` says, unless that is that all is well. */
export function Why({ actor, state }: { actor: ActorName; state?: string }): VNode | null {
  const path = EXPLAINED_KINDS.some((kind) => kind === actor.kind) ? apiPath(actor, "why") : undefined;
  const { data, error } = usePoll<Explanation>(path, { everyMs: WHY_EVERY_MS, refresh: state });
  const causes = data?.causes.filter(({ code }) => code !== "AllIsWell") ?? [];
  if (causes.length === 0 || error?.code === 404) return null;
  const tone = causes.every(({ code }) => ROUTINE.includes(code)) ? "moving" : "warn";
  return (
    <section class={`why tone-${tone}`} aria-label="Why">
      {causes.map(({ message, lastLines, nextStep }) => (
        <div>
          <b>{sentence(message)}</b> {nextStep && <span>{sentence(nextStep)}</span>}
          {lastLines && <pre>{lastLines}</pre>}
        </div>
      ))}
    </section>
  );
}
