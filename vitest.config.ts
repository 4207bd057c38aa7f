import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/longest-first.js";

/** `npm run test:slow` runs these. `npm test` runs every other test file. */
const slow = ["test/{e2e,browser,chaos}/**/*.test.ts", "test/**/*.slow.test.ts"];
/** These start no process of Stadion's, so they need neither a build nor NATS. */
const inProcess = "test/{protocol,actors,scenario,simulation,lint}/**/*.test.ts";
const globalSetup = "test/support/build.ts";

export default defineConfig({
  test: {
    // Limits for a hung test on a slow machine. No test measures speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Most tests wait on other processes, so more workers than cores still pays.
    maxWorkers: 3,
    // A worker loads the source once for all its files. Loading it for each would take longer than most files' tests.
    isolate: false,
    sequence: { sequencer: LongestFirst },
    projects: [
      { extends: true, test: { name: "in-process", include: [inProcess], exclude: slow } },
      {
        extends: true,
        test: { name: "services", include: ["test/**/*.test.ts"], exclude: [inProcess, ...slow], globalSetup },
      },
      { extends: true, test: { name: "slow", include: slow, globalSetup, isolate: true } },
    ],
  },
});
