/** Builds that are pushed to the store, and the limits of any build. */

/** For roles and the audit log. A build is no resource. */
export const BUILD_KIND = "Build";

export const BUILD_BYTES_MAX = 64 * 2 ** 30;
export const BUILD_ENTRIES_MAX = 500_000;

export interface StoredBuild {
  sha256: string;
  namespace: string;
  bytes: number;
}

/** GET says whether the store has it, and PUT takes the archive. */
export function buildPath(namespace: string, sha256: string): string {
  return `/apis/stadion.dev/v1alpha1/namespaces/${encodeURIComponent(namespace)}/builds/${sha256}`;
}
