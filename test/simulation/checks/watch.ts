import { keyOf, type RecordKind } from "../../../protocol/addresses.js";
import { isRewrite, type RecordOf } from "../../../protocol/records/index.js";
import type { World } from "../../support/world.js";

/** Tells of each committed change of one kind, as a watch of the API does. `is` is absent after a removal. */
export function watch<Kind extends RecordKind>(
  world: World,
  kind: Kind,
  changed: (is: RecordOf<Kind> | undefined, was: RecordOf<Kind> | undefined) => void,
): void {
  world.journal.listeners.push((batch) => {
    for (const change of batch.changes) {
      if (change.kind !== kind || isRewrite(change, batch)) continue;
      const was = world.journal.records.get(keyOf(change)) as RecordOf<Kind> | undefined;
      const is = change.data === null ? undefined : (change as RecordOf<Kind>);
      if (is || was) changed(is, was);
    }
  });
}
