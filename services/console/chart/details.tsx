import type { VNode } from "preact";
import type { ChartState, ChartTransition } from "../../../protocol/chart.js";
import { ANY_STATE } from "./graph.js";
import type { Arrow } from "./model.js";

function Rules({ transitions }: { transitions: ChartTransition[] }): VNode {
  return (
    <ul class="rules">
      {transitions.map(({ event, guard, target, actions }) => (
        <li>
          <b>{event ?? "always"}</b> {guard && <span class="guard">[{guard}] </span>}
          {target !== undefined && <span>→ {target.split(".").at(-1)} </span>}
          {actions.length > 0 && <span class="action">/ {actions.join(", ")}</span>}
        </li>
      ))}
    </ul>
  );
}

/** All that the definition says of one state or arrow. */
export function Details({ subject }: { subject: ChartState | Arrow }): VNode {
  if ("source" in subject) {
    return (
      <>
        <h3>
          {subject.source.id === "" ? ANY_STATE : subject.source.name} → {subject.target.name}
        </h3>
        <Rules transitions={subject.transitions.map(({ target, ...rule }) => rule)} />
      </>
    );
  }
  const moments = (["entry", "exit"] as const).filter((moment) => subject[moment].length > 0);
  const rules = [...moments.map((event) => ({ event, actions: subject[event] })), ...subject.transitions];
  return (
    <>
      <h3>
        {subject.id === "" ? ANY_STATE : subject.name} <small>{subject.description}</small>
      </h3>
      {rules.length > 0 ? (
        <Rules transitions={rules} />
      ) : (
        <p class="muted">It has no rules of its own. Those of the states around it apply.</p>
      )}
    </>
  );
}
