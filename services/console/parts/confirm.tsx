import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { RevisionSummary } from "../../../protocol/revisions.js";
import { ageOf, withShortDigest } from "../data/format.js";
import type { Order } from "../data/orders.js";

interface ConfirmProps {
  title: string;
  order: Order;
  onConfirm(body: object): void;
  onClose(): void;
}

function aboutRevision({ stable, aborted, createdAt, author, changeCause }: RevisionSummary): string {
  const origin = `made ${ageOf(Date.parse(createdAt))} ago${author ? ` by ${author}` : ""}`;
  return [stable && "stable", aborted && "its release was aborted", origin, changeCause].filter(Boolean).join(" · ");
}

export function Confirm({ title, order: { body, effect, choices }, onConfirm, onClose }: ConfirmProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  // A revision that was aborted is never chosen for the user.
  const [toRevision, setToRevision] = useState(choices?.find(({ undoTarget }) => undoTarget)?.revision);
  const [now, setNow] = useState(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  function confirm({ detail }: MouseEvent): void {
    // The second half of a double click on the button that opened the dialog confirms nothing.
    if (detail > 1) return;
    dialog.current?.close();
    onConfirm(choices ? { ...body, toRevision, now } : body);
  }

  return (
    <dialog ref={dialog} aria-label="Confirm" onClose={onClose}>
      <h2>{title}</h2>
      <p>{effect}</p>
      {choices && (
        <>
          <div class="choices" role="radiogroup" aria-label="Revision">
            {choices.map((choice) => (
              <label key={choice.revision}>
                <input
                  type="radio"
                  name="revision"
                  checked={choice.revision === toRevision}
                  onChange={() => setToRevision(choice.revision)}
                />
                <b>Revision {choice.revision}</b> <code>{choice.images.map(withShortDigest).join(", ")}</code>
                <small class={choice.aborted ? "problem" : undefined}>{aboutRevision(choice)}</small>
              </label>
            ))}
          </div>
          <label class="option">
            <input type="checkbox" checked={now} onChange={() => setNow(!now)} />
            <b>At once</b>
            <small>
              As <code>undo --now</code>: no gate is waited for, and the present revision’s free servers end.
              Allocations can fail until a server is Ready. Without this, a release follows, which may have gates.
            </small>
          </label>
        </>
      )}
      <div class="buttons">
        <button autofocus onClick={() => dialog.current?.close()}>
          Cancel
        </button>
        <button class="primary" disabled={choices && toRevision === undefined} onClick={confirm}>
          Confirm
        </button>
      </div>
    </dialog>
  );
}
