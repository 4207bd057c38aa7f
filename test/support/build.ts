import { execFileSync } from "node:child_process";
import { findNatsServer } from "../../services/lib/nats-server/index.js";
import { packageRoot } from "../../services/lib/system/index.js";

/** Vitest's global set-up for the tests that start real processes: once, not in each of many parallel files. */
export async function setup(): Promise<void> {
  execFileSync(process.execPath, ["build.js"], { cwd: packageRoot, stdio: "inherit" });
  await findNatsServer(console.error);
}
