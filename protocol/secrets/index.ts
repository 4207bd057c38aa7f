/** The one definition of what is secret. Gateways apply it to what they send, and keepers to what they keep. */
export * from "./commands.js";
export * from "./objects.js";
export * from "./text.js";
