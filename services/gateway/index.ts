export type { Identity } from "./access.js";
export type * from "./context.js";
export { startGateway, type Gateway } from "./gateway.js";
export { readBody, sendJson } from "./http/messages.js";
export { ApiError } from "./http/status.js";
export { supervisorMetrics } from "./metrics/index.js";
export type { ReadModel } from "./read-model/read-model.js";
