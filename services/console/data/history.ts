/** Addresses and words of matches and of the audit log. */
import type { MatchOutcome } from "../../../protocol/resources/index.js";
import { withQuery } from "./api.js";

export interface MatchName {
  namespace: string;
  name: string;
}

/** In the order in which a bar shows them, so that failures line up at its start. Each tone is a class. */
export const OUTCOMES: Record<MatchOutcome, { tone: string; isFailure?: true }> = {
  Crashed: { tone: "bad", isFailure: true },
  OOMKilled: { tone: "memory", isFailure: true },
  Unhealthy: { tone: "unhealthy", isFailure: true },
  HostLost: { tone: "lost" },
  Expired: { tone: "busy" },
  Drained: { tone: "drained" },
  Ended: { tone: "quiet" },
  Finished: { tone: "good" },
  Running: { tone: "moving" },
};

export function matchPage({ namespace, name }: MatchName): string {
  return `/matches/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
}

export function matchesPage(filter: Record<string, string | number | undefined>): string {
  return withQuery("/matches", filter);
}

export function matchApiPath({ namespace, name }: MatchName, subresource: string, query: object = {}): string {
  const collection = `/apis/stadion.dev/v1alpha1/namespaces/${encodeURIComponent(namespace)}/matches`;
  return withQuery(`${collection}/${encodeURIComponent(name)}/${subresource}`, { ...query, resourceVersion: "0" });
}
