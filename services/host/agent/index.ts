export { startAgentCore, type AgentCore, type AgentCoreOptions } from "./core/agent-core.js";
export type { Capacity } from "./core/host-resources.js";
export type { PortRanges } from "./core/port-table.js";
export type { HostSettings, Runtime, RuntimeListener } from "./core/runtime.js";
export * from "./simulated/simulated-runtime.js";
export * from "./start-agent.js";
export type { Agent, AgentOptions, RuntimeName } from "./options.js";
export type { ImageCommand } from "./inputs/image-commands.js";
