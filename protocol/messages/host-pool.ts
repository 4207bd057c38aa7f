/** A HostPool decides. A gateway, which alone sees all shards and reads Secrets, calls its provider and looks around. */
import type { HostState, Labels } from "../resources/index.js";
import type { HostHeartbeat } from "./host-reports.js";

/** From a HostPool to any one gateway, every few seconds. All else is read from the pool's record. */
export interface PoolErrand {
  pool: string;
  /** The machines to ask for. A repeat of the errand has none. */
  create: string[];
  remove: string[];
}

/** A host that its pool has `cordoned` moves its free servers away. `draining` also closes its matches. */
export type HostUse = "open" | "cordoned" | "draining";

/** From a HostPool to one of its Hosts, again until a survey shows it. */
export interface HostSetUse {
  type: "host.setUse";
  use: HostUse;
  labels: Labels;
}

export interface SurveyedHost {
  uid: string;
  state: HostState;
  use: HostUse;
  /** A user or a spot notice closed it, so the pool does not open it. */
  isClosedByOther: boolean;
  hasLabels: boolean;
  isShortOfDisk: boolean;
  servers: number;
  /** Those that no set can replace elsewhere: matches, and servers without a set. */
  staying: number;
  /** Free ones, which their sets replace elsewhere when the host is emptied. */
  moving: number;
}

export interface PoolDemand {
  /** The machines that can take servers, now or soon, the most worth keeping first. */
  usable: string[];
  /** Empty hosts that take none of the waiting servers, and whose place under maxHosts is needed. */
  unfit: string[];
  /** The fewest hosts that have room for all, headroom included. Above maxHosts, it is not exact. */
  hosts: number;
  /** Servers that have no host, and would fit on a new machine. */
  waiting: number;
}

/** What a machine offered once it had joined. */
export type MachineSample = Pick<HostHeartbeat, "capacity" | "abilities" | "labels">;

export interface PoolSurvey {
  /** What the provider lists. A name that it has twice is here twice. */
  listed: string[];
  removed: string[];
  /** Why the provider did not remove some machine. */
  removalProblem?: string;
  hosts: Record<string, SurveyedHost>;
  demand: PoolDemand;
  /** Of the newest host that was bought by the present spec. */
  sample?: MachineSample;
}

export interface PoolSurveyed {
  type: "hostPool.surveyed";
  /** The round that the pool was in from before its provider was asked until the cluster was looked at. */
  round: number;
  result: PoolSurvey | { problem: string };
}

/** What came of a request for a machine. Only after `refused` is it certain that none was made. */
export interface MachineAsked {
  type: "hostPool.asked";
  machine: string;
  /** The machine's count of requests, as this one was made. */
  ask: number;
  result: { outcome: "accepted" } | { outcome: "refused" | "unknown"; problem: string };
}

export type HostPoolMessage = PoolSurveyed | MachineAsked | HostSetUse;
