import { StadionError } from "../../../protocol/errors.js";
import { containerLauncher } from "./container/container-launcher.js";
import type { Launcher } from "./launcher.js";
import { processLauncher } from "./process/process-launcher.js";

const LAUNCHERS: Record<string, Launcher> = {
  process: processLauncher,
  container: containerLauncher,
};

export function launcherFor(runtime: string): Launcher {
  const launcher = LAUNCHERS[runtime];
  if (!launcher) throw new StadionError("Invalid", `this release has no runtime "${runtime}"`);
  return launcher;
}
