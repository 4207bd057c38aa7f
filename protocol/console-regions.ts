/** What the console's route tells of regions and pools of hosts. The page imports this file, so it holds only types. */
import type { Page } from "./console.js";
import type { Cause } from "./explanation.js";
import type { MachineStage, RegionStatus } from "./resources/index.js";

export interface RegionRow extends RegionStatus {
  name: string;
  pools: string[];
}

export interface MachineRow {
  name: string;
  stage: MachineStage;
  since: number;
  message?: string;
  /** Absent until it has joined. */
  host?: { state: string; mark?: string; servers: number; heldServers: number };
}

export interface HostPoolRow {
  name: string;
  state: string;
  /** Only the provider's kind, since its settings may hold secrets. */
  provider: string;
  region?: string;
  minHosts: number;
  maxHosts: number;
  desiredHosts: number;
  readyHosts: number;
  /** What `stadion why` says. */
  causes: Cause[];
  stages: Partial<Record<MachineStage, number>>;
  /** The first few. Those that are not simply running come first. */
  machines: MachineRow[];
}

export interface RegionsView {
  regions: RegionRow[];
  hostsWithoutRegion: number;
  pools: Page<HostPoolRow>;
}
