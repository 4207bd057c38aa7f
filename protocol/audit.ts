/** What the API tells of the audit log. */
import type { ShownGap } from "./messages/index.js";
import type { AuditRecord } from "./records/index.js";

/** The kind of an entry that is about no one object, such as a restore. */
export const CLUSTER_KIND = "Cluster";
export const WHOLE_CLUSTER = { kind: CLUSTER_KIND, namespace: "", name: "cluster" };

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
