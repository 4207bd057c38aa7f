/** The stories that each seed plays, and the deliberate faults that each must find. */
import { CLUSTER_FAULTS } from "./clusters/deliberate-faults.js";
import { simulateClusters } from "./clusters/run.js";
import { DELIBERATE_FAULTS } from "./deliberate-faults.js";
import { NO_SDK_FAULTS } from "./no-sdk-faults.js";
import { POOL_FAULTS } from "./pool-faults.js";
import { simulate, simulateNoSdk, simulatePool } from "./run.js";

export const STORIES = {
  fleets: { play: simulate, faults: DELIBERATE_FAULTS },
  "no-sdk": { play: simulateNoSdk, faults: NO_SDK_FAULTS },
  pool: { play: simulatePool, faults: POOL_FAULTS },
  clusters: { play: simulateClusters, faults: CLUSTER_FAULTS },
};

export const FAULTS = Object.entries(STORIES).flatMap(([story, { play, faults }]) =>
  Object.entries(faults).map(([name, fault]) => ({ ...fault, name, story, play })),
);
