import type { ConnectionOptions } from "nats";
import type { GatewayOptions } from "../gateway/index.js";
import type { JournalSettings } from "../lib/journal/index.js";
import type { ClusterAccess, ServerKeys } from "../lib/pki/index.js";

export type Role = "supervisor" | "gateway";

export interface RetentionOptions {
  rememberSeconds: number;
  purgeSeconds?: number;
  keepDays?: number;
  keepAuditDays?: number;
  /** In bytes. */
  historySize?: number;
}

export interface ServerSettings
  extends
    RetentionOptions,
    Pick<GatewayOptions, "tls" | "listen" | "dev" | "store" | "adminTokenSha256" | "localProvider"> {
  name: string;
  roles: Role[];
  access: ClusterAccess;
  /** For Stadion's own NATS accounts. */
  keys?: ServerKeys;
  /** For a NATS whose accounts are somebody else's. */
  signIn?: ConnectionOptions;
  journal: JournalSettings;
  /** The one that `stadion init` made. */
  serverFile?: string;
  /** Where it notes how far the journal has got. */
  witnessFolder: string;
  /** Even with no witness, the cluster must have had a journal before. */
  expectsJournal?: boolean;
  /** What tells `stadion restore` and `stadion salvage` which cluster is meant, such as "--data .stadion". */
  targetFlag: string;
  /** The only server that there will be, so it need not wait for peers. */
  alone: boolean;
}
