import { expect, test } from "vitest";
import { orderPolicies, planClusters } from "../../../../services/gateway/allocator/clusters/plan.js";
import type { Policy } from "../../../../services/gateway/allocator/clusters/policies.js";

const policy = (name: string, priority: number, weight: number, rest: Partial<Policy> = {}): Policy => ({
  ...{ name, uid: name, clusterName: name, namespace: "default", endpoints: [`${name}:443`], priority, weight },
  ...rest,
});
const namesOf = (policies: Policy[], id = "match") => orderPolicies(policies, id).map(({ name }) => name);

test("a lower priority goes first, weight 0 never, and each cluster once", () => {
  const again = policy("again", 3, 1, { clusterName: "first" });
  expect(namesOf([policy("last", 9, 1000), again, policy("never", 0, 0), policy("first", 1, 1)])).toEqual([
    "first",
    "last",
  ]);
});

test("within a priority each cluster is first by its weight, averaged over its policies, and an id keeps its order", () => {
  const policies = [
    policy("a", 1, 10),
    policy("b", 1, 30),
    policy("c", 1, 100),
    policy("c2", 1, 20, { clusterName: "c" }),
  ];
  const orders = Array.from({ length: 10_000 }, (_none, index) => namesOf(policies, `match-${index}`));
  const shareOf = (name: string) => orders.filter(([first]) => first === name).length / 100;
  for (const [name, percent] of Object.entries({ a: 10, b: 30, c: 60 }))
    expect(Math.abs(shareOf(name) - percent)).toBeLessThan(2);
  expect(namesOf([policies[1]!, policies[2]!, policies[3]!, policies[0]!], "match-7")).toEqual(orders[7]);
});

test("with latencies, regions come before priorities, and a local policy with no label stands for its fleets' regions", () => {
  const policies = [
    policy("us", 1, 1, { region: "us" }),
    policy("here", 2, 1, { endpoints: [] }),
    policy("nowhere", 1, 1),
    policy("ap", 1, 1, { region: "ap" }),
  ];
  const asked = { requestId: "match", isAnonymous: false, regions: { order: ["sa", "us", "eu"], leftOut: {} } };
  const { stops, regions } = planClusters(policies, asked, () => new Set(["eu", "us"]));
  expect(stops.map((stop) => `${stop.policy} ${stop.recallOnly ? "recall" : stop.regions!.order.join()}`)).toEqual([
    "here recall",
    "us us",
    "here us",
    "here eu",
  ]);
  expect(Object.keys(regions!.leftOut!)).toEqual(["policy nowhere", "region ap"]);
});
