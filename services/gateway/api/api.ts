import type { GatewayContext, GatewayModule } from "../context.js";
import { sendError } from "../http/messages.js";
import { noSuchPath } from "../http/status.js";

export function createApi(context: GatewayContext, _modules: GatewayModule[]): GatewayContext["serveApi"] {
  return async (_request, response) => sendError(response, noSuchPath(), context.log);
}
