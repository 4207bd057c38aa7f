/** What the API tells of the audit log. */
import { BUILD_KIND } from "./builds.js";
import type { ShownGap } from "./messages/index.js";
import type { AuditRecord } from "./records/index.js";

/** The kind of an entry that is about no one object, such as a restore. */
export const CLUSTER_KIND = "Cluster";
export const WHOLE_CLUSTER = { kind: CLUSTER_KIND, namespace: "", name: "cluster" };

/** The kind that this word names, if it is one of those that only the audit log has. */
export function auditOnlyKind(word: string): string | undefined {
  return [CLUSTER_KIND, BUILD_KIND].find((kind) => new RegExp(`^${kind}s?$`, "i").test(word));
}

export const SUMMARY_LENGTH_MAX = 1000;

export type AuditItem = Omit<AuditRecord, "at"> & { at: string };

export interface AuditPage {
  /** Newest first. */
  items: AuditItem[];
  gaps?: ShownGap[];
  metadata: { continue?: string };
}

/** Without a namespace, it spans all that the caller may read. */
export function auditPath(namespace?: string): string {
  return `/apis/stadion.dev/v1alpha1${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ""}/audit`;
}
