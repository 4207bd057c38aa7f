export * from "./certificates.js";
export * from "./cluster-keys.js";
export * from "./join-token.js";
export * from "./kubeconfig.js";
export * from "./nats-accounts.js";
export * from "./tokens.js";
export { askEveryNode, isLimitedClientSubscribed } from "./system-requests.js";
