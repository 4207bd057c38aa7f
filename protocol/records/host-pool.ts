import type { MachineSample } from "../messages/host-pool.js";
import type { HostPoolSpec, HostPoolStatus, MachineStage } from "../resources/index.js";
import type { RecentSizes } from "./autoscaler.js";
import type { StoredMeta } from "./meta.js";

export interface Machine {
  name: string;
  stage: MachineStage;
  since: number;
  message?: string;
  /** A digest of the spec that it was bought by. */
  model?: string;
  /** The requests for it that the provider has not refused. Each may have made a machine. */
  asks: number;
  askedAt?: number;
  /** A list has shown it, or it joined and has since been missing from them for too long. */
  wasListed?: boolean;
  unlistedSince?: number;
  /** While it is Returning: when the provider may be asked to remove it. */
  removeAt?: number;
  /** The provider has said that it is being removed. */
  isRemoved?: boolean;
  /**
   * It may hold matches that no record shows: the pool did not ask for it, or was restored from a backup. It is not
   * given back until its host has been heard.
   */
  doubtedSince?: number;
}

/** Rounds in a row of machines that were refused, never joined, or were of no use. None is asked for before `retryAt`. */
export interface Setback {
  cause: "refused" | "neverJoined" | "shortOfDisk";
  message: string;
  rounds: number;
  since: number;
  retryAt: number;
}

export interface HostPoolData {
  meta: StoredMeta;
  spec: HostPoolSpec;
  status: Omit<HostPoolStatus, "state" | "machines">;
  machines: Machine[];
  /** Rises whenever the spec or a machine's stage changes. A survey of an earlier round is ignored. */
  round: number;
  /** When a survey last came, to the minute: a pool at rest writes no more often than that. */
  surveyedAt: number;
  /** It knows better than the spec what a machine brings, and is kept until the spec is edited. */
  sample?: MachineSample;
  recent?: RecentSizes;
  setback?: Setback;
}
