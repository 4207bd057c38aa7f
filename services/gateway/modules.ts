import type { StartModule } from "./context.js";

/** Started in this order, which is also the order in which their routes are tried. */
export const MODULES: StartModule[] = [];
