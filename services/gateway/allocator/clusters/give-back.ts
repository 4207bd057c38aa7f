/** The side of a give-back that was asked for the server. Each step is harmless to repeat. */
import { poolAddress, type Address } from "../../../../protocol/addresses.js";
import { isFailure } from "../../../../protocol/errors.js";
import type { GiveBack, GiveBackOutcome, LoansWithdrawn, RecordReply } from "../../../../protocol/messages/index.js";
import type { RecordOf } from "../../../../protocol/records/index.js";
import type { GatewayContext } from "../../context.js";

/** Both steps fit in the time for which the other cluster listens. It asks again for what is left. */
const STEP = { timeoutMs: 1500, attemptMs: 500 };

/**
 * First whoever remembers the id withdraws the claim, after which no copy of it takes a server and no caller is given
 * its grant. Only then is the server looked for, so that none can be taken behind the search.
 */
export async function acceptGiveBacks(
  { actors, model }: Pick<GatewayContext, "actors" | "model">,
  namespace: string,
  debts: GiveBack[],
): Promise<GiveBackOutcome[]> {
  const withdrawals = await Promise.all(
    debts.map(({ requestId, claim, fleet }) => {
      const to: Address =
        fleet === undefined ? { kind: "Ticket", namespace, name: requestId } : poolAddress(namespace, fleet);
      return actors.ask<LoansWithdrawn>(to, { type: "loan.withdraw", requestId, claim }, STEP);
    }),
  );
  const unheld = new Set(withdrawals.flatMap((each) => (isFailure(each) ? [] : each.unheld)));
  const servers = new Map<string, RecordOf<"GameServer">>();
  if (unheld.size > 0) {
    try {
      await model.sync();
    } catch {
      return debts.map(() => "Later");
    }
    for (const server of model.list("GameServer", namespace))
      for (const { claim } of server.data.match?.loans ?? []) if (unheld.has(claim)) servers.set(claim, server);
  }

  async function giveBack(claim: string): Promise<GiveBackOutcome> {
    const server = servers.get(claim);
    if (!server) return "NothingTaken";
    const to = { kind: server.kind, namespace, name: server.name, pool: server.pool };
    const reply = await actors.ask<RecordReply>(to, { type: "match.giveBack", claim }, STEP);
    if (!isFailure(reply)) return "GivenBack";
    return reply.error.code === "NotFound" ? "NothingTaken" : "Later";
  }

  return Promise.all(
    withdrawals.map(async (withdrawal) => {
      if (isFailure(withdrawal)) return "Later";
      const outcomes = await Promise.all(withdrawal.unheld.map(giveBack));
      return (["Later", "GivenBack", "NothingTaken"] as const).find((each) => outcomes.includes(each)) ?? "Kept";
    }),
  );
}
