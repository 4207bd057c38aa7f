export { addAuditEntry } from "./audit/acts.js";
export type * from "./context.js";
export { startGateway, type Gateway } from "./gateway.js";
export type { WebhookAddress, WebhookRequest } from "./host-pools/webhook.js";
export { ApiError } from "./http/status.js";
export { sendStandbyMetrics, supervisorMetrics } from "./metrics/index.js";
export { natsAccessModule } from "./nats-access/index.js";
