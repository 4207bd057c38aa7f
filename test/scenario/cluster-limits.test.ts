/** The limits that docs/clusters.md states. */
import { expect, test } from "vitest";
import { loansAfter } from "../../actors/game-server/loans.js";
import { whySkipped, type MatchData } from "../../protocol/records/index.js";
import { policy, TwoClusters } from "../support/two-clusters.js";
import { fleet } from "../support/world.js";

test("a request asks up to 128 clusters", async () => {
  const { world, client } = new TwoClusters(() => ({ shards: 1 })).a;
  await world.until(() => world.isReady, "the cluster");
  await world.apply(fleet("arena", 2));
  await world.untilCensus({ Ready: 2 });
  const applyPolicy = (index: number) => world.sendApply(policy(`cluster-${index}`, index, { isLocal: true }));
  const ask = () => world.settle(client.allocate({ fleet: "arena", multiClusterSetting: { enabled: true } }));
  await world.settle(Promise.all(Array.from({ length: 128 }, (_none, index) => applyPolicy(index))));
  expect(await ask()).toMatchObject({ state: "Allocated" });
  await world.settle(applyPolicy(128));
  await expect(ask()).rejects.toMatchObject({ code: "Invalid", message: expect.stringContaining("128") });
});

test("a cluster that answers is skipped once it is owed 1,000 give-backs", () => {
  const debts = (count: number) => Array(count).fill({ isSilent: false });
  expect([whySkipped(debts(999)), whySkipped(debts(1000))]).toEqual([undefined, expect.stringContaining("1000")]);
});

function loansOf(allocations: number, valueLength: number) {
  let match = {} as MatchData;
  const holding = (...values: string[]) => ({ lists: { guests: { capacity: 100, values } } });
  for (let index = 0; index < allocations; index++) {
    const guest = String(index).padEnd(valueLength, "x");
    const request: any = { claim: String(index), spec: { lists: { guests: { addValues: [guest] } } } };
    match = loansAfter(match, request, holding(), holding(guest));
  }
  return match.loans!.map(({ claim }) => Number(claim));
}

test("a match can give back its latest 32 allocations, within 8 KiB", () => {
  expect(loansOf(40, 5)).toEqual(Array.from({ length: 32 }, (_none, index) => 8 + index));
  expect(loansOf(10, 2500)).toEqual([7, 8, 9]);
});
