export { startAgentCore, type AgentCore, type AgentCoreOptions } from "./core/agent-core.js";
export type { Capacity } from "./core/host-room.js";
export type { PortRanges } from "./core/port-book.js";
export type { HostSettings, Runtime, RuntimeListener } from "./core/runtime.js";
export * from "./simulated/simulated-runtime.js";
export * from "./start-agent.js";
export type { Agent, AgentOptions, RuntimeName } from "./options.js";
export type { ImageCommand } from "./supplies/image-commands.js";
