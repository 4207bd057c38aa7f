export * from "./configuration.js";
export * from "./find.js";
export * from "./start.js";
export * from "./version.js";
