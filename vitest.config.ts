import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Limits for a hung test on a slow machine. No test measures speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Most tests wait on other processes, so more workers than cores still pays.
    maxWorkers: 3,
  },
});
