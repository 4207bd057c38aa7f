export { commandFirst, withClusterOptions, outputOption, type ClientOptions, type ClusterOptions } from "./options.js";
export { registerClientCommands } from "./commands.js";
