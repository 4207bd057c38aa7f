import type { KindName } from "./resources/index.js";

export const EXPLAINED_KINDS: readonly KindName[] = [
  "Fleet",
  "GameServerSet",
  "GameServer",
  "Host",
  "HostPool",
  "FleetAutoscaler",
  "Match",
  "GameServerAllocationPolicy",
];

/** Programs match on these; people read the message. */
export type CauseCode =
  | "AllIsWell"
  | "NotServed"
  | "SetAside"
  | "Overloaded"
  | "Behind"
  | "JournalDiskShort"
  | "NatsNodeUnwell"
  | "HistoryBehind"
  | "CertificateExpires"
  | "NoHost"
  | "NoFreePort"
  | "NotEnoughMemory"
  | "NotEnoughCpu"
  | "NotEnoughDisk"
  | "NoMatchingLabel"
  | "FieldRefused"
  | "LabelsNotApplied"
  | "Unplaced"
  | "WrongPort"
  | "CannotStart"
  | "BuildWaiting"
  | "BuildFailed"
  | "GameExits"
  | "OutOfMemory"
  | "OutOfStorage"
  | "LimitsNotEnforced"
  | "SdkLimit"
  | "HealthCheckFails"
  | "NeverReady"
  | "ProbeFails"
  | "OnAllocateFails"
  | "ServerFailed"
  | "BackOff"
  | "ConfigChanged"
  | "ConfigMissing"
  | "ConfigStale"
  | "ConfigNotReleased"
  | "Starting"
  | "Waiting"
  | "Ended"
  | "Closed"
  | "AllAllocated"
  | "NoReplicas"
  | "RequestIdQuota"
  | "ClusterSkipped"
  | "GiveBacksOwed"
  | "AwaitingPromotion"
  | "Paused"
  | "AnalysisRunning"
  | "AnalysisInconclusive"
  | "Releasing"
  | "Aborted"
  | "DeadlineExceeded"
  | "Deleting"
  | "OwnerDeleted"
  | "AutoscalerAtMaximum"
  | "AutoscalerFailing"
  | "PoolAtMaximum"
  | "ProviderInDoubt"
  | "MachinesFail"
  | "UnknownMachine"
  | "FilesWaiting"
  | "FilesDropped"
  | "NoStore"
  | "SilentHost"
  | "SecondAgent"
  | "PingPortBusy"
  | "Retiring"
  | "SpotNotice"
  | "SpotNoticesUnread"
  | "UnreadableReport"
  | "Cordoned"
  | "DrainDeadline"
  | "Draining";

export interface Cause {
  code: CauseCode;
  /** In plain words. */
  message: string;
  /** The end of the game's own output. */
  lastLines?: string;
  nextStep?: string;
}

export interface Explanation {
  kind: string;
  namespace: string;
  name: string;
  /** How things stand, in one sentence. */
  summary: string;
  /** Never empty, and the root cause first. */
  causes: Cause[];
}
