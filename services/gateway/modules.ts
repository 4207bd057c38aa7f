import { startAllocator } from "./allocator/index.js";
import { startBackups } from "./backup.js";
import type { StartModule } from "./context.js";
import { startHostSecrets } from "./host-secrets.js";
import { startMetrics } from "./metrics/index.js";

/** Started in this order, which is also the order in which their routes are tried. */
export const MODULES: StartModule[] = [startAllocator, startMetrics, startHostSecrets, startBackups];
