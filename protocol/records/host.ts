import type { HostSpec, HostStatus } from "../resources/index.js";
import type { StoredMeta } from "./meta.js";

export interface HostData {
  meta: StoredMeta;
  spec: HostSpec;
  status: Omit<HostStatus, "state">;
  /** While the host is being deleted: the shards that have not yet dropped its servers. */
  shardsToHear?: number[];
}
