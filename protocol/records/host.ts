import type { HostHeartbeat } from "../messages/host-reports.js";
import type { HostSpec, HostStatus } from "../resources/index.js";
import type { StoredMeta } from "./meta.js";

/** The one agent that is this host. One that makes no claim has no place, and the term 0. */
export interface AdmittedAgent {
  boot?: string;
  folder?: string;
  term: number;
  /** The last that was heard. */
  session: number;
}

export interface HostData {
  meta: StoredMeta;
  spec: HostSpec;
  /** Its `labels` are the agent's alone. */
  status: Omit<HostStatus, "state">;
  agent?: AdmittedAgent;
  /** From its heartbeats, for HostPools to work out what would fit on it. */
  offer?: Pick<HostHeartbeat, "capacity" | "abilities">;
  /** The spec as its HostPool last set it. Any other is a user's. */
  setByPool?: HostSpec;
  /** The last agent that claimed this host's name in vain. */
  refused?: { session: number; address?: string; refusedAt: number };
  /** While the host is being deleted: the shards that have not yet dropped its servers. */
  shardsToHear?: number[];
  /** While a retired host is being deleted, until its credential is gone. It is known by `uid` once it has been read. */
  revoking?: { uid?: string };
}
