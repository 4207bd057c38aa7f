export * from "./actor-client.js";
export * from "./nats.js";
export * from "./ports.js";
