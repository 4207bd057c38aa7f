import { CRASHES, RESTARTS } from "./crashes.js";
import { FREEZES, PARTITIONS } from "./isolation.js";
import { STRAINS } from "./strain.js";

export type * from "./fault.js";

export const FAULTS = [...CRASHES, ...FREEZES, ...RESTARTS, ...PARTITIONS, ...STRAINS];
