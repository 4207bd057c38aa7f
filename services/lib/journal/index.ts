export type * from "./journal.js";
export * from "./nats-journal.js";
export * from "./reader.js";
export * from "./stream.js";
