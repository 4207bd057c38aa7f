/** What users write to a Host. */
import { failure, type Failure } from "../../protocol/errors.js";
import type { ApiUpdate } from "../../protocol/messages/index.js";
import type { HostData } from "../../protocol/records/index.js";
import type { HostSpec } from "../../protocol/resources/index.js";
import { announce, refuse, type Effects } from "../effects.js";
import type { Delivered } from "../env.js";
import { afterUpdate, isSame } from "../metadata.js";
import { deadlineProblem, noticeProblem, withoutSpentDeadline } from "./drain.js";
import { labelsProblem, withAgentLabels } from "./labels.js";
import { withRetirement } from "./retirement.js";

type Write = Delivered<ApiUpdate<HostSpec>>;

export function problemOfEdit(host: HostData, { meta, spec: written, env }: Write): Failure | undefined {
  const spec = withRetirement(host.spec, written);
  const isPastRecall = host.spec.retire && (env.state === "Stopping" || env.state === "Deleting");
  if (isPastRecall && !isSame(spec, host.spec)) {
    const why = `host ${env.self.name} is empty and its agent has been told to stop, so it is retired for good`;
    return failure("NotApplicable", `${why}: once it is gone, the machine can join again with an empty --data`);
  }
  return labelsProblem(host, meta.labels) ?? deadlineProblem(host, spec) ?? noticeProblem(host, spec);
}

const specOf = (host: HostData, { spec }: Write): HostSpec => withoutSpentDeadline(withRetirement(host.spec, spec));

export function edit(host: HostData, write: Write): Partial<HostData> {
  const spec = specOf(host, write);
  const isRetiredLate = spec.retire && !host.spec.retire && write.env.state === "Deleting";
  return {
    ...afterUpdate(host, { spec, meta: withAgentLabels(host, write.meta) }),
    ...(isRetiredLate && { revoking: {} }),
  };
}

export function* refuseEdit(host: HostData, write: Write): Effects {
  const problem = problemOfEdit(host, write);
  if (problem) yield refuse(problem);
}

function describe({ retire, drain, unschedulable }: HostSpec): string {
  if (retire) return "Retiring";
  return drain ? "Draining" : unschedulable ? "Cordoned" : "Uncordoned";
}

export function* announceEdit(host: HostData, write: Write): Effects {
  const spec = specOf(host, write);
  const after = describe(spec);
  if (after !== describe(host.spec)) yield announce(after, `${after} by a user`);
  if (spec.drainDeadline && spec.drainDeadline !== host.spec.drainDeadline)
    yield announce("DrainDeadline", `The matches that still run at ${spec.drainDeadline} will be ended`);
}
