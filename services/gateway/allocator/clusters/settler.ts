/**
 * Gives back what Tickets owe. It is also what notices that a silent cluster answers again, since that cluster is
 * skipped until its debts are gone. Any number of gateways may do this at once.
 */
import { isFailure } from "../../../../protocol/errors.js";
import { GIVE_BACKS_MAX, type DebtSettled, type GiveBackOutcome } from "../../../../protocol/messages/index.js";
import { DEBT_KEPT_MS, type RecordOf } from "../../../../protocol/records/index.js";
import type { Cancel, Clock } from "../../../lib/bus/index.js";
import type { ReadModel } from "../../read-model/read-model.js";
import { Debts, type Account } from "./debts.js";
import type { ClusterLink } from "./links.js";
import { findPolicy, type Policy } from "./policies.js";

type Debt = RecordOf<"Debt">;

const PAUSE_MS = { afterProgress: 100, afterFailure: 1000 };

export interface SettlerParts {
  model: Pick<ReadModel, "get" | "list" | "subscribe">;
  clock: Clock;
  linkTo(namespace: string, policy: Policy): ClusterLink;
  /** It may be lost: a debt that is still there is given back again. */
  tell(debt: Debt, message: DebtSettled): void;
}

const requestOf = ({ data }: Debt): string => `request ${JSON.stringify(data.requestId)}`;

function eventOf(debt: Debt, outcome: GiveBackOutcome): DebtSettled["event"] {
  if (outcome === "GivenBack")
    return { reason: "GivenBack", message: `What ${requestOf(debt)} had taken was given back` };
  return outcome === "Kept"
    ? { reason: "Kept", message: `Another caller of ${requestOf(debt)} keeps its server` }
    : undefined;
}

export class Settler {
  private readonly debts: Debts;
  /** The accounts that are being worked on, or that pause. */
  private readonly busy = new Map<string, Cancel | undefined>();
  private cancelLook: Cancel | undefined;
  private isStopped = false;

  constructor(private readonly parts: SettlerParts) {
    this.debts = new Debts(parts.model, () => this.lookSoon());
    this.lookSoon();
  }

  stop(): void {
    this.isStopped = true;
    this.debts.stop();
    for (const cancel of [this.cancelLook, ...this.busy.values()]) cancel?.();
  }

  private lookSoon(): void {
    this.cancelLook ??= this.parts.clock.after(0, () => {
      this.cancelLook = undefined;
      for (const [key, account] of this.debts.accounts) if (!this.busy.has(key)) void this.work(key, account);
    });
  }

  private async work(key: string, account: Account): Promise<void> {
    this.busy.set(key, undefined);
    const hasProgressed = await this.settle(account);
    if (this.isStopped) return;
    const resume = (): void => {
      this.busy.delete(key);
      this.lookSoon();
    };
    this.busy.set(key, this.parts.clock.after(PAUSE_MS[hasProgressed ? "afterProgress" : "afterFailure"], resume));
  }

  /** Returns whether any debt was settled. */
  private async settle({ namespace, policy: name, debts }: Account): Promise<boolean> {
    const { model, clock } = this.parts;
    const policy = findPolicy(model, namespace, name);
    const close = (debt: Debt, event: DebtSettled["event"]): void =>
      this.parts.tell(debt, {
        type: "ticket.settled",
        claim: debt.name,
        event: event && { ...event, uid: policy?.uid },
      });
    const writeOff = (lost: Debt[], why: string): boolean => {
      for (const debt of lost.slice(0, GIVE_BACKS_MAX)) {
        const message = `A server may be left Allocated for ${requestOf(debt)}, which no caller received: ${why}`;
        close(debt, { reason: "WrittenOff", message, warning: true });
      }
      return true;
    };
    if (!policy) return writeOff(debts, "the policy was deleted");
    const expired = debts.filter(({ data }) => clock.wall() - data.since > DEBT_KEPT_MS);
    if (expired.length > 0)
      return writeOff(expired, `the cluster took no give-back for ${DEBT_KEPT_MS / 3_600_000} hours`);

    // Those that keep the cluster skipped go first, so that none waits behind debts which the cluster puts off.
    const ordered = [...debts.filter(({ data }) => data.isSilent), ...debts.filter(({ data }) => !data.isSilent)];
    const there = ordered[0]?.data.namespace ?? "";
    const batch = ordered.filter(({ data }) => data.namespace === there).slice(0, GIVE_BACKS_MAX);
    const items = batch.map(({ name: claim, data: { requestId, fleet } }) => ({ requestId, claim, fleet }));
    const outcomes = await this.parts.linkTo(namespace, policy).giveBack(there, items);
    if (isFailure(outcomes)) return outcomes.error.code === "NotApplicable" && writeOff(batch, outcomes.error.message);
    batch.forEach((debt, index) => {
      const outcome = outcomes[index] ?? "Later";
      if (outcome !== "Later") close(debt, eventOf(debt, outcome));
    });
    return outcomes.some((outcome) => outcome !== "Later");
  }
}
