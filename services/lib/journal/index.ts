export * from "./damage.js";
export * from "./guarded.js";
export type * from "./journal.js";
export * from "./nats-health.js";
export * from "./nats-journal.js";
export * from "./purge.js";
export * from "./reader.js";
export * from "./stream.js";
export * from "./witness.js";
