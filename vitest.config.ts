import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/longest-first.js";

const inProcess = "test/{protocol,scenario,simulation}/**/*.test.ts";

export default defineConfig({
  test: {
    // Limits for a hung test on a slow machine. No test measures speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Most tests wait on other processes, so more workers than cores still pays.
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: [
      { extends: true, test: { name: "in-process", include: [inProcess] } },
      {
        extends: true,
        test: {
          name: "processes",
          include: ["test/**/*.test.ts"],
          exclude: [inProcess],
          globalSetup: "test/support/build.ts",
        },
      },
    ],
  },
});
