import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { EXPLAINED_KINDS, type Cause, type Explanation } from "../../../protocol/explanation.js";
import { apiPath, type ActorName } from "../data/addresses.js";
import { usePoll } from "../data/api.js";
import { sentence, type Tone } from "../data/format.js";
import { Output } from "./basics.js";

const ROUTINE = ["Starting", "Waiting", "Behind", "Releasing", "AnalysisRunning", "Ended", "NoReplicas", "Deleting"];
const WHY_EVERY_MS = 3000;

interface WhyProps {
  actor: ActorName;
  /** What the rest of the page shows. An explanation from before it changed is not shown beside it. */
  state?: string;
  /** Leaves out servers that are simply starting. */
  withoutStarts?: boolean;
  /** Called when the explanation has changed, which the rest of the page may have yet to. */
  onNews?(): void;
}

/** What `stadion why` says, unless that is that all is well. */
export function Why({ actor, state, withoutStarts, onNews }: WhyProps): VNode | null {
  const path = EXPLAINED_KINDS.some((kind) => kind === actor.kind) ? apiPath(actor, "why") : undefined;
  const { data, error, isOutdated } = usePoll<Explanation>(path, { everyMs: WHY_EVERY_MS, refresh: state });
  const causes =
    data?.causes.filter(({ code }) => code !== "AllIsWell" && !(withoutStarts && code === "Starting")) ?? [];
  const codes = data && causes.map(({ code }) => code).join();
  useEffect(() => void (codes !== undefined && onNews?.()), [codes]);
  return error?.code === 404 ? null : <Causes causes={causes} isOutdated={isOutdated} />;
}

function toneOfCauses(causes: Cause[]): Tone {
  if (causes.every(({ code }) => code === "AllIsWell")) return "good";
  return causes.every(({ code }) => ROUTINE.includes(code)) ? "moving" : "warn";
}

interface CausesProps {
  causes: Cause[];
  isOutdated?: boolean;
  /** For a match that has ended, whose outcome has a colour of its own. */
  tone?: string;
}

export function Causes({ causes, isOutdated, tone = toneOfCauses(causes) }: CausesProps): VNode | null {
  if (causes.length === 0) return null;
  return (
    <section class={`why tone-${tone} ${isOutdated ? "outdated" : ""}`} aria-label="Why">
      {causes.map(({ message, lastLines, nextStep }) => (
        <div>
          <b>{sentence(message)}</b> {nextStep && <span>{sentence(nextStep)}</span>}
          {lastLines && <Output text={lastLines} />}
        </div>
      ))}
    </section>
  );
}
