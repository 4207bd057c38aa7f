import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { messageOf } from "../../../protocol/errors.js";
import type { CanaryStep } from "../../../protocol/resources/index.js";
import { RELEASE_REQUESTS, type FleetView, type ReleaseAction } from "../../../protocol/console.js";
import { releaseSeenIn, type RevisionSummary } from "../../../protocol/revisions.js";
import { apiPath } from "../data/addresses.js";
import { send } from "../data/api.js";
import { formatNumber, sentence } from "../data/format.js";
import { ActorLink, Badge, Card, Table } from "./basics.js";

const ACTIONS: { action: ReleaseAction; label: string }[] = [
  { action: "promote", label: "Promote" },
  { action: "promoteFull", label: "Skip all gates" },
  { action: "retry", label: "Retry" },
  { action: "abort", label: "Abort" },
  { action: "undo", label: "Undo" },
];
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

/** An action as it was when its button was pressed. The page goes on changing behind the dialog, and this does not. */
interface Order {
  label: string;
  body: object;
  /** An order with a warning asks for confirmation. */
  warning?: string;
}

function nameOf(summary: RevisionSummary | undefined): string {
  return `${summary?.revision}${summary?.images.length ? ` (${summary.images.join(", ")})` : ""}`;
}

function orderOf({ action, label }: (typeof ACTIONS)[number], { status, paused, revisions }: FleetView): Order {
  const current = nameOf(revisions.at(-1));
  const atGate = { ...RELEASE_REQUESTS[action], expect: releaseSeenIn(status, paused) };
  // Going back must work however far the release has moved meanwhile.
  const back = { ...RELEASE_REQUESTS[action], expect: { revision: status.currentRevision } };
  switch (action) {
    case "promoteFull": {
      const warning = `Every remaining pause and analysis is skipped, and revision ${current} takes all new matches.`;
      return { label, body: atGate, warning };
    }
    case "abort": {
      const warning = `Revision ${current} is given up, and new matches go back to the stable revision. Matches in play go on.`;
      return { label, body: back, warning };
    }
    case "undo": {
      const target = revisions.find(({ undoTarget }) => undoTarget);
      const warning = `Revision ${nameOf(target)} is released again, in place of revision ${current}. Matches in play go on.`;
      return { label, body: { ...back, toRevision: target?.revision }, warning };
    }
    default:
      return { label, body: atGate };
  }
}

function Actions({ fleet, onActed }: { fleet: FleetView; onActed(): void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [asked, setAsked] = useState<Order>();
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();

  async function act({ body }: Order): Promise<void> {
    dialog.current?.close();
    setBusy(true);
    const path = apiPath({ kind: "Fleet", ...fleet }, "rollout");
    setProblem(await send("POST", path, JSON.stringify(body)).then(() => undefined, messageOf));
    onActed();
    setTimeout(() => setBusy(false), REST_MS);
  }

  function choose(order: Order): void {
    if (!order.warning) return void act(order);
    setAsked(order);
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
            onClick={() => choose(orderOf(choice, fleet))}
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
          {/* The second half of a double click on the button that opened the dialog confirms nothing. */}
          <button class="primary" onClick={({ detail }) => asked && detail < 2 && void act(asked)}>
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
