/** says-why for waits, judged by what `stadion why` would print. */
import { explain, type ExplainedKind, type Facts } from "../../../actors/explain/index.js";
import type { Address } from "../../../protocol/addresses.js";
import type { World } from "../../support/world.js";
import { ensure } from "../promises.js";

export function checkWaitIsExplained(world: World, address: Address<ExplainedKind>, wait: string): void {
  const facts: Facts = {
    now: world.clock.now(),
    get: (kind, namespace, name) => world.get(kind, name, namespace),
    list: (kind) => world.all(kind),
    eventsAbout: ({ kind, name }) =>
      world.journal.events.filter(({ about }) => about.kind === kind && about.name === name),
  };
  const cause = explain(address, facts)?.causes[0];
  ensure(
    cause?.message && cause.code !== "AllIsWell",
    "says-why",
    `${address.kind} ${address.name} ${wait}, and why says "${cause?.message}"`,
  );
}
