import { whySkipped, type ClusterSearch, type ClusterStop, type RecordOf } from "../../../../protocol/records/index.js";
import type { Cancel } from "../../../lib/bus/index.js";
import type { ReadModel } from "../../read-model/read-model.js";

export interface Account {
  namespace: string;
  policy: string;
  /** Oldest first. */
  debts: RecordOf<"Debt">[];
  skippedBecause?: string;
}

export function accountsIn(model: Pick<ReadModel, "list">): Map<string, Account> {
  const accounts = new Map<string, Account>();
  for (const debt of model.list("Debt")) {
    const { namespace, data } = debt;
    const key = `${namespace}/${data.policy}`;
    const account = accounts.get(key) ?? { namespace, policy: data.policy, debts: [] };
    accounts.set(key, account);
    account.debts.push(debt);
  }
  for (const account of accounts.values()) {
    account.debts.sort((left, right) => left.data.since - right.data.since);
    account.skippedBecause = whySkipped(account.debts.map(({ data }) => data));
  }
  return accounts;
}

/** What is owed under each policy. Every gateway reads the same debts, so one request's silence warns all others. */
export class Debts {
  private known: Map<string, Account> | undefined;
  private unsubscribe: Cancel | undefined;

  constructor(
    private readonly model: Pick<ReadModel, "list" | "subscribe">,
    private readonly onChange: () => void = () => {},
  ) {}

  get accounts(): Map<string, Account> {
    const forget = (): void => {
      this.known = undefined;
      this.onChange();
    };
    this.unsubscribe ??= this.model.subscribe({ changed: (kind) => void (kind === "Debt" && forget()), reset: forget });
    return (this.known ??= accountsIn(this.model));
  }

  skippedAmong(namespace: string, stops: ClusterStop[]): ClusterSearch["skipped"] {
    const { accounts } = this;
    return [...new Set(stops.map(({ policy }) => policy))].flatMap((policy): ClusterSearch["skipped"] => {
      const reason = accounts.get(`${namespace}/${policy}`)?.skippedBecause;
      return reason === undefined ? [] : [[policy, reason]];
    });
  }

  stop(): void {
    this.unsubscribe?.();
  }
}
