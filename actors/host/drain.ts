/** What a Host accepts as a drain, and how a spot notice becomes one. */
import { failure, type Failure } from "../../protocol/errors.js";
import type { SpotNotice } from "../../protocol/messages/index.js";
import type { HostData } from "../../protocol/records/index.js";
import type { HostSpec } from "../../protocol/resources/index.js";

const FIELD = "spec.drainDeadline";

export function deadlineProblem({ spec, status }: HostData, { drain, drainDeadline }: HostSpec): Failure | undefined {
  if (drainDeadline === undefined || drainDeadline === spec.drainDeadline) return undefined;
  const refuse = (why: string): Failure => failure("Invalid", `${FIELD} is ${drainDeadline}, but ${why}`, FIELD);
  if (!drain) return refuse("the host is not being drained: set spec.drain too");
  return status.takesNoLabels
    ? refuse("the host's agent is of an earlier release, which knows no deadline: upgrade it, which ends no match")
    : undefined;
}

/** A deadline goes with its drain. Left behind, it would end every match at the start of the next. */
export function withoutSpentDeadline(spec: HostSpec): HostSpec {
  const { drainDeadline, ...rest } = spec;
  return spec.drain || drainDeadline === undefined ? spec : rest;
}

export function heedsNotice({ drain, drainDeadline = "" }: HostSpec, notice: SpotNotice | undefined): boolean {
  return !notice || (drain === true && Date.parse(drainDeadline) <= Date.parse(notice.deadline));
}

/** An earlier deadline stands. */
export function withNotice(spec: HostSpec, notice: SpotNotice | undefined): HostSpec {
  return heedsNotice(spec, notice)
    ? spec
    : { ...spec, unschedulable: true, drain: true, drainDeadline: notice?.deadline };
}

export function noticeProblem({ status: { spotNotice } }: HostData, spec: HostSpec): Failure | undefined {
  if (!spotNotice || heedsNotice(spec, spotNotice)) return undefined;
  const why = `a spot notice says that the machine goes at ${spotNotice.time}`;
  return failure(
    "Invalid",
    `${why}, so its drain can be neither ended nor put off: only a deadline before ${spotNotice.deadline} is taken`,
    FIELD,
  );
}
