import type { VNode } from "preact";
import type { FleetRow } from "../../../protocol/console.js";
import { liveness } from "../data/liveness.js";
import { Badge, Health } from "./basics.js";

/** A fleet's phase, and beside it the state of a set that cannot fill, which the phase takes for progress. */
export function FleetHealth({ fleet: { status, state, trouble } }: { fleet: FleetRow }): VNode {
  const { isLive } = liveness.use();
  const phase = status.phase ?? state;
  return (
    <>
      {!(isLive && trouble && phase === "Healthy") && <Health state={phase} />}{" "}
      {isLive && trouble && <Badge state={trouble.state} />}
    </>
  );
}
