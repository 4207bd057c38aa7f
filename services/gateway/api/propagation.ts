/** The two policies of a delete that act before the owner goes. Under Background, the collector acts after it. */
import { setTimeout as sleep } from "node:timers/promises";
import { ownersOf, planCollection, withOwners, type Step } from "../../../actors/owners.js";
import { isFailure } from "../../../protocol/errors.js";
import type { ResourceRecord } from "../../../protocol/views/resource.js";
import { ApiError, errorOfFailure } from "../http/status.js";
import type { Call } from "./call.js";

const WAIT_MS_MAX = 10_000;
const LOOK_EVERY_MS = 100;

export type Propagation = "Orphan" | "Foreground";

const uidOf = ({ data }: ResourceRecord): string => data.meta.uid;

/** An owner reaches only into its own namespace, whatever uid an object elsewhere names. */
function dependentsOf({ context }: Call, owner: ResourceRecord): ResourceRecord[] {
  const names = (each: ResourceRecord): boolean => ownersOf(each).some(({ uid }) => uid === uidOf(owner));
  return context.collector
    .dependentsOf(owner)
    .filter((each) => names(each) && (!owner.namespace || each.namespace === owner.namespace));
}

interface Round {
  steps: Step[];
  /** What the owner must still wait for. */
  awaited: ResourceRecord[];
}

function orphan(call: Call, owner: ResourceRecord): Round {
  const awaited = dependentsOf(call, owner);
  const others = (each: ResourceRecord): Step =>
    withOwners(
      each,
      ownersOf(each).filter(({ uid }) => uid !== uidOf(owner)),
    );
  return { awaited, steps: awaited.map(others) };
}

/** From the leaves up. `going` holds the owners above, so a cycle ends. */
function foreground(call: Call, owner: ResourceRecord, above: string[] = []): Round {
  const going = [...above, uidOf(owner)];
  const round: Round = { steps: [], awaited: [] };
  for (const each of dependentsOf(call, owner).filter((other) => !going.includes(uidOf(other)))) {
    const steps = planCollection(each, call.context.model, going) ?? [];
    const isDeleted = steps.some(({ message }) => message.type === "api.delete");
    const below = isDeleted ? foreground(call, each, going) : { steps: [], awaited: [] };
    round.steps.push(...below.steps, ...(below.awaited.length === 0 ? steps : []));
    if (ownersOf(each).some(({ uid, blockOwnerDeletion }) => uid === uidOf(owner) && blockOwnerDeletion))
      round.awaited.push(each);
  }
  return round;
}

/** Returns once the owner may go. If it throws, the owner stays, and the delete can be sent again. */
export async function propagate(call: Call, owner: ResourceRecord, policy: Propagation): Promise<void> {
  const { context, identity, response } = call;
  const giveUpAt = performance.now() + WAIT_MS_MAX;
  for (;;) {
    const { steps, awaited } = policy === "Orphan" ? orphan(call, owner) : foreground(call, owner);
    for (const step of steps) {
      const reply = await context.collector.take(step, identity.name);
      if (isFailure(reply) && reply.error.code === "Unavailable") throw errorOfFailure(reply);
    }
    const [first] = awaited;
    if (!first) return;
    if (performance.now() > giveUpAt || response.destroyed) {
      const remedy =
        policy === "Orphan" ? "delete it again" : "delete it again once that has gone, or with --cascade=background";
      const waits = `its dependent ${first.kind} "${first.name}" has yet to ${policy === "Orphan" ? "be released" : "go"}`;
      throw new ApiError(409, "NotApplicable", `${owner.kind} "${owner.name}" is kept, since ${waits}: ${remedy}`);
    }
    await sleep(LOOK_EVERY_MS);
    await context.model.sync();
  }
}
