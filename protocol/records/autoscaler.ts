import type { FleetAutoscalerSpec, FleetAutoscalerStatus } from "../resources/index.js";
import type { StoredMeta } from "./meta.js";

export interface FleetAutoscalerData {
  meta: StoredMeta;
  spec: FleetAutoscalerSpec;
  status: FleetAutoscalerStatus;
}
