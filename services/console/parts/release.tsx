import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { messageOf } from "../../../protocol/errors.js";
import type { CanaryStep } from "../../../protocol/resources/index.js";
import { RELEASE_REQUESTS, type FleetView, type ReleaseAction } from "../../../protocol/console.js";
import { apiPath } from "../data/addresses.js";
import { send } from "../data/api.js";
import { formatNumber, sentence } from "../data/format.js";
import { ActorLink, Badge, Card, Table } from "./basics.js";

/** An action with a warning asks for confirmation. */
const ACTIONS: { action: ReleaseAction; label: string; warning?: string }[] = [
  { action: "promote", label: "Promote" },
  {
    action: "promoteFull",
    label: "Skip all gates",
    warning: "Every remaining pause and analysis is skipped, and the new revision takes all new matches.",
  },
  { action: "retry", label: "Retry" },
  { action: "abort", label: "Abort", warning: "New matches go back to the stable revision. Matches in play go on." },
  { action: "undo", label: "Undo", warning: "The previous template is released again. Matches in play go on." },
];
const REVISIONS_SHOWN_MAX = 4;

function stepText({ setWeight, pause, analysis }: CanaryStep): string {
  if (setWeight !== undefined) return `${setWeight}%`;
  if (pause) return `pause ${pause.duration ?? ""}${typeof pause.duration === "number" ? "s" : ""}`;
  return analysis ? "analysis" : "scale";
}

function Steps({ fleet: { steps = [], status } }: { fleet: FleetView }): VNode | null {
  const current = status.currentStepIndex;
  if (current === undefined || status.currentRevision === status.stableRevision) return null;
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

function Actions({ fleet, onActed }: { fleet: FleetView; onActed(): void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [asked, setAsked] = useState<(typeof ACTIONS)[number]>();
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();

  async function act(action: ReleaseAction): Promise<void> {
    dialog.current?.close();
    setBusy(true);
    const path = apiPath({ kind: "Fleet", ...fleet }, "rollout");
    setProblem(await send("POST", path, JSON.stringify(RELEASE_REQUESTS[action])).then(() => undefined, messageOf));
    setBusy(false);
    onActed();
  }

  function choose(choice: (typeof ACTIONS)[number]): void {
    if (!choice.warning) return void act(choice.action);
    setAsked(choice);
    dialog.current?.showModal();
  }

  return (
    <footer>
      {ACTIONS.map((choice) => {
        const refusal = fleet.refusals[choice.action];
        return (
          <button
            class={choice.action === "promote" ? "primary" : undefined}
            disabled={isBusy || refusal !== undefined}
            title={refusal && sentence(refusal)}
            onClick={() => choose(choice)}
          >
            {choice.label}
          </button>
        );
      })}
      {problem && (
        <p class="problem" role="alert">
          {sentence(problem)}
        </p>
      )}
      <dialog ref={dialog} aria-label="Confirm">
        <h2>
          {asked?.label}: {fleet.name}?
        </h2>
        <p>{asked?.warning}</p>
        <div>
          <button onClick={() => dialog.current?.close()}>Cancel</button>
          <button class="primary" onClick={() => asked && void act(asked.action)}>
            Confirm
          </button>
        </div>
      </dialog>
    </footer>
  );
}

export function Release({ fleet, onActed }: { fleet: FleetView; onActed(): void }): VNode {
  const { namespace, status, revisions } = fleet;
  const weight = status.canary?.weight;
  const note = `${fleet.strategy}${weight ? `, ${weight}% of new matches on the canary` : ""}`;
  const shown = revisions.toReversed().filter(({ role }, index) => index < REVISIONS_SHOWN_MAX || role !== "retired");
  const runs = revisions.at(-1)?.analyses ?? [];
  return (
    <Card title="Release" note={note} tools={<Badge state={fleet.state} />} class="release">
      <Steps fleet={fleet} />
      <Table columns={["Revision", "Image", "Role", "#Ready", "#Held"]}>
        {shown.map(({ revision, role, images, ready, held, stable }) => (
          <tr key={revision}>
            <td>
              {revision} {stable && <span class="muted">stable</span>}
            </td>
            <td class="wide code" title={images.join(", ")}>
              {images.map((image) => image.split("/").at(-1)).join(", ")}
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
      <Actions fleet={fleet} onActed={onActed} />
    </Card>
  );
}
