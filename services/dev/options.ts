import type { HostOptions } from "../host/agent/host-settings.js";
import type { RetentionOptions } from "../server/server.js";
import type { StoreOptions } from "../server/store-settings.js";

export interface DevOptions extends HostOptions, StoreOptions, RetentionOptions {
  data: string;
  freePorts?: boolean;
  hosts: number;
  regions?: string[];
  servers: number;
  gateways?: number;
  attach?: boolean;
  attachPort: number;
  example?: boolean;
}

/** As the command line gives them. */
export type DevFlags = Omit<DevOptions, "hosts"> & { hosts?: number };
