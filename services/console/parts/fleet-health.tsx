import type { VNode } from "preact";
import type { FleetRow } from "../../../protocol/console.js";
import { liveness } from "../data/liveness.js";
import { Badge, Health } from "./basics.js";

/** A fleet's phase. Its trouble is shown in place of one that would say that all goes well. */
export function FleetHealth({ fleet: { status, state, trouble } }: { fleet: FleetRow }): VNode {
  const { isLive } = liveness.use();
  const phase = status.phase ?? state;
  if (!isLive || !trouble) return <Health state={phase} />;
  return (
    <>
      <Badge state={trouble.state} /> {(phase === "Degraded" || phase === "Paused") && <Badge state={phase} />}
    </>
  );
}
