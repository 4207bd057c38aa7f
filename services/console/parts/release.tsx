import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../../protocol/errors.js";
import type { CanaryStep } from "../../../protocol/resources/index.js";
import type { FleetView, ReleaseAction } from "../../../protocol/console.js";
import { apiPath } from "../data/addresses.js";
import { RequestError, send } from "../data/api.js";
import { formatNumber, sentence } from "../data/format.js";
import { gateOf, orderOf, type Order } from "../data/orders.js";
import { ActorLink, Badge, Card, Health, ImageName, Table } from "./basics.js";
import { Confirm } from "./confirm.js";

interface ReleaseProps {
  fleet: FleetView;
  /** The fleet has not been read again since the last action. */
  isOutdated?: boolean;
  onActed(): void;
}

const LABELS: Record<ReleaseAction, string> = {
  promote: "Promote",
  promoteFull: "Skip all gates",
  pause: "Pause",
  resume: "Resume",
  retry: "Retry",
  abort: "Abort",
  undo: "Undo",
};
/** The next gate can be on the page within a double click, so the buttons rest for longer than one lasts. */
const REST_MS = 1000;
const REVISIONS_SHOWN_MAX = 4;

function stepText({ setWeight, pause, analysis }: CanaryStep): string {
  if (setWeight !== undefined) return `${setWeight}%`;
  if (pause) return `pause ${pause.duration ?? ""}${typeof pause.duration === "number" ? "s" : ""}`;
  return analysis ? "analysis" : "scale";
}

function Steps({ fleet: { steps = [], status } }: { fleet: FleetView }): VNode | null {
  const current = status.currentStepIndex;
  if (current === undefined || status.abort || status.currentRevision === status.stableRevision) return null;
  return (
    <ol class="steps" aria-label="Canary steps">
      {steps.map((step, index) => (
        <li class={index < current ? "done" : undefined} aria-current={index === current ? "step" : undefined}>
          {stepText(step)}
        </li>
      ))}
    </ol>
  );
}

function problemOf(error: unknown): string {
  const wasRefused = error instanceof RequestError && error.code >= 400 && error.code < 500;
  return wasRefused ? error.message : `${messageOf(error)}. It may still take effect, so look before you try again`;
}

function Actions({ fleet, isOutdated, onActed }: ReleaseProps): VNode {
  const [asked, setAsked] = useState<{ label: string; order: Order }>();
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState<{ text: string; gate?: string }>();
  const gate = gateOf(fleet);

  // A refusal is about the release as it is found right afterwards, and goes when that moves on.
  useEffect(() => {
    if (!problem || isOutdated || problem.gate === gate) return;
    setProblem(problem.gate === undefined ? { ...problem, gate } : undefined);
  }, [problem, gate, isOutdated]);

  async function act(body: object): Promise<void> {
    setBusy(true);
    setProblem(undefined);
    const path = apiPath({ kind: "Fleet", ...fleet }, "rollout");
    const text = await send("POST", path, JSON.stringify(body)).then(() => undefined, problemOf);
    onActed();
    if (text) setProblem({ text });
    setTimeout(() => setBusy(false), REST_MS);
  }

  function press({ detail }: MouseEvent, label: string, order: Order): void {
    // A page that was held up gets the second half of a double click after the rest has ended.
    if (detail > 1) return;
    if (order.asksFirst) setAsked({ label, order });
    else void act(order.body);
  }

  const hidden: ReleaseAction = fleet.paused ? "pause" : "resume";
  const actions = (Object.keys(LABELS) as ReleaseAction[]).filter((action) => action !== hidden);
  return (
    <footer>
      {actions.map((action) => {
        const [label, order, refusal] = [LABELS[action], orderOf(action, fleet), fleet.refusals[action]];
        return (
          <button
            class={action === "promote" ? "primary" : undefined}
            disabled={isBusy || refusal !== undefined}
            title={sentence(refusal ?? order.effect)}
            onClick={(click) => press(click, label, order)}
          >
            {label}
          </button>
        );
      })}
      {problem && (
        <p class="problem" role="alert">
          {sentence(problem.text)}.
        </p>
      )}
      {asked && (
        <Confirm
          title={`${asked.label}: ${fleet.name}?`}
          order={asked.order}
          onConfirm={(body) => void act(body)}
          onClose={() => setAsked(undefined)}
        />
      )}
    </footer>
  );
}

export function Release(props: ReleaseProps): VNode {
  const { fleet } = props;
  const { namespace, status, revisions } = fleet;
  const weight = status.canary?.weight;
  const note = `${fleet.strategy}${weight ? `, ${weight}% of new matches on the canary` : ""}`;
  const shown = revisions.toReversed().filter(({ role }, index) => index < REVISIONS_SHOWN_MAX || role !== "retired");
  const runs = revisions.at(-1)?.analyses ?? [];
  return (
    <Card title="Release" note={note} tools={<Health state={fleet.state} />} class="release">
      <Steps fleet={fleet} />
      <Table columns={["Revision", "Image", "Role", "#Ready", "#Held"]}>
        {shown.map(({ revision, role, images, ready, held, stable }) => (
          <tr key={revision}>
            <td>
              {revision} {stable && <span class="muted">stable</span>}
            </td>
            <td class="wide code">
              {images.map((image) => (
                <div>
                  <ImageName image={image} />
                </div>
              ))}
            </td>
            <td>
              <Badge state={role} />
            </td>
            <td class="number">{formatNumber(ready)}</td>
            <td class="number">{formatNumber(held)}</td>
          </tr>
        ))}
      </Table>
      {runs.map(({ name, verdict, message }) => (
        <p class="run">
          <ActorLink actor={{ kind: "AnalysisRun", namespace, name }} /> <Badge state={verdict} /> {message}
        </p>
      ))}
      <Actions {...props} />
    </Card>
  );
}
