/** What is stored of allocation across clusters, by the cluster that asks and by the one that is asked. */
import type { RegionChoice } from "../resources/index.js";

/** One cluster to ask. A gateway reads the policy and its Secret when it calls, so no record holds a credential. */
export interface ClusterStop {
  policy: string;
  /** In that cluster. */
  namespace: string;
  /** The policy's label. */
  region?: string;
  /** The one region to use there, if the request gave latencies. */
  regions?: RegionChoice;
  /** It only asks whether the id has a server there already. */
  recallOnly?: boolean;
}

export interface ClusterSearch {
  /** The one fleet that the request names, which is its id's scope in each cluster. */
  fleet?: string;
  /** The policies not to ask, as a gateway last knew them, each with its reason. */
  skipped: [policy: string, reason: string][];
  /** When the cluster that is being asked counts as silent. */
  silentAt?: number;
  /** The question was put again after a failover, so its first copy may still be on its way. */
  wasRepeated?: boolean;
  /** Whether any cluster has said that it has no server. */
  wasRefused?: boolean;
}

/** A request that a cluster may have granted, though its answer reached no caller. It is named by its claim. */
export interface DebtData {
  policy: string;
  namespace: string;
  fleet?: string;
  requestId: string;
  since: number;
  reason: string;
  /** The cluster did not answer, so it is not asked for servers until this is settled. */
  isSilent?: boolean;
}

/** An allocation of a match that can be given back, with what it changed. */
export interface Loan {
  claim: string;
  counts?: [counter: string, added: number][];
  values?: [list: string, value: string, wasAdded: boolean][];
}

/** Remembered beside an id's grant. `by` is "" for a caller that asked this cluster directly. */
export type LoanNote = { withdrawn: string } | { shared: string; by: string };

/** Past this, a debt is written off. The other cluster keeps its notes for twice as long. */
export const DEBT_KEPT_MS = 24 * 3_600_000;
export const DEBTS_MAX = 1000;

/** Why a cluster with these debts gets no request, if so. That is what bounds them. */
export function whySkipped(debts: readonly DebtData[]): string | undefined {
  const silence = debts.find(({ isSilent }) => isSilent);
  if (silence) return `it is skipped until it answers again (${silence.reason})`;
  return debts.length >= DEBTS_MAX ? `it is skipped while it is owed ${DEBTS_MAX} give-backs` : undefined;
}
