export { commandFirst, withClusterOptions, outputOption, type ClientOptions } from "./options.js";
export { registerClientCommands } from "./commands.js";
