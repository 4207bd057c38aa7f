import { expect, test } from "vitest";
import type { RunFailure } from "../run.js";
import { CLUSTER_FAULTS } from "./deliberate-faults.js";
import { simulateClusters } from "./run.js";

const SEEDS = 4;
const SEEDS_TO_FIND = 12;

test("one request id is one match across two clusters", async () => {
  for (let seed = 1; seed <= SEEDS; seed++) await expect(simulateClusters(seed)).resolves.toBeUndefined();
});

test.each(Object.entries(CLUSTER_FAULTS))("the simulation notices when %s", async (_name, { breaks, make }) => {
  let failure: RunFailure | void = undefined;
  for (let seed = 1; seed <= SEEDS_TO_FIND && failure?.rule !== breaks; seed++)
    failure = await simulateClusters(seed, make()).catch((error: RunFailure) => error);
  expect(failure?.message).toContain(`${breaks} is broken`);
});
