/** says-why for waits, judged by what `stadion why` would print. */
import { explain, type ExplainedKind, type Facts } from "../../../actors/explain/index.js";
import type { Address } from "../../../protocol/addresses.js";
import type { World } from "../../support/world.js";
import { ensure } from "../promises.js";

export function firstCause(world: World, address: Address<ExplainedKind>) {
  const facts: Facts = {
    now: world.clock.now(),
    get: (kind, namespace, name) => world.get(kind, name, namespace),
    list: (kind) => world.all(kind),
    outageOf: () => undefined,
    eventsAbout: ({ kind, name }) =>
      world.journal.events.filter(({ about }) => about.kind === kind && about.name === name),
  };
  return explain(address, facts)?.causes[0];
}

/** A fleet that is called well has a Ready server for each replica that no match takes. */
export function checkCalmIsTrue(world: World): void {
  for (const fleet of world.all("Fleet")) {
    if (firstCause(world, fleet)?.code !== "AllIsWell") continue;
    const able = world.servers({ fleet: fleet.name }).filter(({ state }) => /^(Ready|Allocated|Reserved)$/.test(state));
    const { replicas } = fleet.data.spec;
    ensure(
      able.length >= replicas,
      "says-why",
      `${fleet.name} has ${able.length} of ${replicas} servers, and all is well`,
    );
  }
}

export function checkWaitIsExplained(world: World, address: Address<ExplainedKind>, wait: string): void {
  const cause = firstCause(world, address);
  ensure(
    cause?.message && cause.code !== "AllIsWell",
    "says-why",
    `${address.kind} ${address.name} ${wait}, and why says "${cause?.message}"`,
  );
}
