export * from "./certificates.js";
export * from "./cluster-keys.js";
export * from "./join-token.js";
export * from "./kubeconfig.js";
export * from "./nats-accounts.js";
export * from "./tokens.js";
export { CLUSTER_ACCESS_PATH, type JoinRequest } from "../../gateway/nats-access/joining.js";
export { natsAccessModule, type NatsAccessOptions } from "../../gateway/nats-access/index.js";
export { askEveryNode } from "./system-requests.js";
