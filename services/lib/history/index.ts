export { KEEP_DAYS } from "./keep-days.js";
export * from "./chunk.js";
export type * from "./port.js";
export * from "./setup.js";
export * from "./stream.js";
export * from "./terms.js";
