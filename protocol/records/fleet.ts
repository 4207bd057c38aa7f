import type { FleetSpec, FleetStatus } from "../resources/index.js";
import type { StoredMeta } from "./meta.js";

export interface FleetData {
  meta: StoredMeta;
  spec: FleetSpec;
  status: FleetStatus;
}
