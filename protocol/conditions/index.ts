export * from "./conditions.js";
export * from "./cron.js";
export * from "./json-path.js";
export * from "./metric-arguments.js";
export * from "./outcome.js";
export { parseNumber } from "./values.js";
