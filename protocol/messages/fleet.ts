import type { ConfigWatch } from "../records/fleet.js";
import type { FleetStatus } from "../resources/index.js";
import type { Authored } from "./api.js";

/** The release as a verb's caller saw it. The verb is refused if any field that is given has changed since. */
export interface ExpectedRelease {
  revision?: number;
  step?: number;
  state?: FleetStatus["releaseState"];
  /** `spec.paused`. A promote that only clears it leaves the step and the state as they were. */
  paused?: boolean;
}

/** From a gateway, for `stadion rollout`. Answered with a `RecordReply` once the pool has taken the change. */
export interface FleetVerb extends Authored {
  type: "fleet.verb";
  verb: "promote" | "abort" | "retry" | "undo" | "pause" | "resume";
  full?: boolean;
  toRevision?: number;
  now?: boolean;
  expect?: ExpectedRelease;
}

/** From a gateway, when a ConfigMap of the Fleet's was written. Answered once the Fleet has read it and acted. */
export interface FleetCheckConfig {
  type: "fleet.checkConfig";
  /** The writer wants this ConfigMap's values to run, even if they are those that an undo left behind. */
  release?: string;
  asker?: ConfigWatch["asker"];
}
