export type * from "./analysis.js";
export type * from "./autoscaler.js";
export * from "./batch.js";
export type * from "./fleet.js";
export type * from "./game-server.js";
export type * from "./host.js";
export type * from "./meta.js";
export type * from "./pool.js";
export type * from "./record.js";
