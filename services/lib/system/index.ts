export * from "./files.js";
export * from "./folder-lock.js";
export * from "./heap.js";
export * from "./machine-name.js";
export * from "./package.js";
export * from "./ports.js";
export * from "./processes.js";
export * from "./waiting.js";
