import { StadionError } from "../../protocol/errors.js";
import type { Launcher } from "./launcher.js";
import { processLauncher } from "./process/process-launcher.js";

const LAUNCHERS: Record<string, Launcher> = {
  process: processLauncher,
};

export function launcherFor(runtime: string): Launcher {
  const launcher = LAUNCHERS[runtime];
  if (!launcher) throw new StadionError("Invalid", `this release has no runtime "${runtime}"`);
  return launcher;
}
