import type { IncomingMessage, ServerResponse } from "node:http";
import { status as Code } from "@grpc/grpc-js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { parseRequestJson } from "../../../protocol/go-json.js";
import { sendJson } from "../http/messages.js";
import type { ServeWireCall, WireFailure } from "./wire-call.js";

export const REST_PATH = "/gameserverallocation";

const HTTP_OF_CODE: Partial<Record<Code, number>> = {
  [Code.INVALID_ARGUMENT]: 400,
  [Code.UNAUTHENTICATED]: 401,
  [Code.PERMISSION_DENIED]: 403,
  [Code.NOT_FOUND]: 404,
  [Code.RESOURCE_EXHAUSTED]: 429,
  [Code.UNIMPLEMENTED]: 501,
  [Code.UNAVAILABLE]: 503,
};

export function sendRestFailure(response: ServerResponse, { code, message }: WireFailure): void {
  if (code === Code.UNAVAILABLE) response.setHeader("Retry-After", 1);
  if (code === Code.UNAUTHENTICATED) response.setHeader("WWW-Authenticate", "Bearer");
  sendJson(response, HTTP_OF_CODE[code] ?? 500, { code, message, details: [] });
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** As in Agones, the body is JSON whatever its Content-Type says. */
function decodeJson(bytes: Buffer): unknown {
  try {
    return parseRequestJson(utf8.decode(bytes));
  } catch (error) {
    throw new StadionError("Invalid", `the body is not JSON in UTF-8: ${messageOf(error)}`);
  }
}

export async function serveRest(
  serve: ServeWireCall,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  if (request.method !== "POST") {
    return sendRestFailure(response, { code: Code.UNIMPLEMENTED, message: `${REST_PATH} takes POST only` });
  }
  const outcome = await serve({ request, response, form: "json", decode: decodeJson });
  if ("granted" in outcome) sendJson(response, 200, outcome.granted);
  else sendRestFailure(response, outcome);
}
