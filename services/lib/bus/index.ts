export * from "./actor-client.js";
export * from "./admission.js";
export * from "./allocation-sender.js";
export * from "./nats.js";
export * from "./ports.js";
export * from "./requester.js";
export * from "./unacknowledged.js";
export * from "./sender-ports.js";
