import { createServer, IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { status } from "@grpc/grpc-js";
import { WebSocketServer } from "ws";
import { parseRequestJson } from "../../../../protocol/go-json.js";
import { ALPHA_CALLS, BETA_CALLS, LIST_FIELDS, STABLE_CALLS, type Fields, type UnaryCall } from "./calls.js";
import { SdkError, sdkErrorOf } from "./errors.js";
import { PENDING_BYTES_MAX, type SdkSession } from "./session.js";

const WATCH_PATH = "/watch/gameserver";
const POLICY_VIOLATION = 1008;
const JSON_TYPE = { "content-type": "application/json" };
const HTTP_STATUS: Partial<Record<status, number>> = {
  [status.INVALID_ARGUMENT]: 400,
  [status.FAILED_PRECONDITION]: 400,
  [status.NOT_FOUND]: 404,
  [status.RESOURCE_EXHAUSTED]: 429,
  [status.UNIMPLEMENTED]: 501,
  [status.UNAVAILABLE]: 503,
  [status.DEADLINE_EXCEEDED]: 504,
};

interface Exchange {
  session: SdkSession;
  request: IncomingMessage;
  response: ServerResponse;
  /** The part of the path that the route captured. */
  name: string;
  query: URLSearchParams;
  /** Runs the function when the response has been sent, or its connection has closed. */
  whenOver(run: () => void): void;
}
type Handler = (exchange: Exchange) => void | Promise<void>;
type ToRequest = (body: Fields, name: string, query: URLSearchParams) => Fields;

const invalid = (message: string): SdkError => new SdkError(message, status.INVALID_ARGUMENT);

function reply(response: ServerResponse, code: number, body: object): void {
  const json = JSON.stringify(body);
  response.writeHead(code, { ...JSON_TYPE, "content-length": Buffer.byteLength(json) }).end(json);
}

async function readBody(request: IncomingMessage): Promise<Fields> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    length += chunk.length;
    if (length <= PENDING_BYTES_MAX) chunks.push(chunk);
  }
  if (length > PENDING_BYTES_MAX) throw invalid(`the body has ${length} bytes: send at most ${PENDING_BYTES_MAX}`);
  let body: unknown;
  try {
    body = parseRequestJson(Buffer.concat(chunks).toString()) ?? {};
  } catch {
    throw invalid("the body is not valid JSON");
  }
  if (typeof body !== "object" || Array.isArray(body)) throw invalid("the body must be a JSON object");
  return body as Fields;
}

/** Whatever body the request has is not looked at. */
function reading(call: UnaryCall, field = "name"): Handler {
  return async ({ session, response, name }) =>
    reply(response, 200, await session.limits.run(() => call(session, { [field]: name })));
}

function unary(call: UnaryCall, toRequest: ToRequest = (body) => body): Handler {
  return async ({ session, request, response, name, query }) => {
    const fields = toRequest(await readBody(request), name, query);
    reply(response, 200, await session.limits.run(() => call(session, fields)));
  };
}

const named: ToRequest = (body, name) => ({ ...body, name });

const listUpdate: ToRequest = (body, name, query) => {
  const unknown = Object.keys(body).find((key) => !LIST_FIELDS.includes(key));
  if (unknown !== undefined) throw invalid(`a list has no field "${unknown}": use ${LIST_FIELDS.join(", ")}`);
  const mask = query.get("update_mask") ?? query.get("updateMask");
  return { list: { ...body, name }, update_mask: { paths: mask?.split(",") ?? ["name", ...Object.keys(body)] } };
};

/** A client may keep one request open, and write a ping into it now and then. */
const health: Handler = ({ session, request, response }) => {
  let hasPinged = false;
  request.on("data", () => {
    hasPinged = true;
    session.game.ping();
  });
  request.on("end", () => (hasPinged ? reply(response, 200, {}) : response.writeHead(400).end()));
};

const watch: Handler = ({ session, response, whenOver }) => {
  response.setHeader("content-type", JSON_TYPE["content-type"]);
  whenOver(session.watch((result, sent) => response.write(`${JSON.stringify({ result })}\n`, sent)));
};

const ROUTES: [method: string, path: string | RegExp, handler: Handler][] = [
  ["POST", "/health", health],
  ["GET", WATCH_PATH, watch],
  ["POST", "/ready", unary(STABLE_CALLS.Ready)],
  ["POST", "/allocate", unary(STABLE_CALLS.Allocate)],
  ["POST", "/reserve", unary(STABLE_CALLS.Reserve)],
  ["POST", "/shutdown", unary(STABLE_CALLS.Shutdown)],
  ["GET", "/gameserver", reading(STABLE_CALLS.GetGameServer)],
  ["PUT", "/metadata/label", unary(STABLE_CALLS.SetLabel)],
  ["PUT", "/metadata/annotation", unary(STABLE_CALLS.SetAnnotation)],
  ["POST", "/alpha/player/connect", unary(ALPHA_CALLS.PlayerConnect)],
  ["POST", "/alpha/player/disconnect", unary(ALPHA_CALLS.PlayerDisconnect)],
  ["PUT", "/alpha/player/capacity", unary(ALPHA_CALLS.SetPlayerCapacity)],
  ["GET", "/alpha/player/capacity", reading(ALPHA_CALLS.GetPlayerCapacity)],
  ["GET", "/alpha/player/count", reading(ALPHA_CALLS.GetPlayerCount)],
  ["GET", "/alpha/player/connected", reading(ALPHA_CALLS.GetConnectedPlayers)],
  ["GET", /^\/alpha\/player\/connected\/([^/]+)$/, reading(ALPHA_CALLS.IsPlayerConnected, "playerID")],
  ["GET", /^\/v1beta1\/counters\/([^/]+)$/, reading(BETA_CALLS.GetCounter)],
  [
    "PATCH",
    /^\/v1beta1\/counters\/([^/]+)$/,
    unary(BETA_CALLS.UpdateCounter, (body, name) => ({ counterUpdateRequest: { ...body, name } })),
  ],
  ["POST", /^\/v1beta1\/lists\/([^/]+)(?::|%3[Aa])addValue$/, unary(BETA_CALLS.AddListValue, named)],
  ["POST", /^\/v1beta1\/lists\/([^/]+)(?::|%3[Aa])removeValue$/, unary(BETA_CALLS.RemoveListValue, named)],
  ["GET", /^\/v1beta1\/lists\/([^/]+)$/, reading(BETA_CALLS.GetList)],
  ["PATCH", /^\/v1beta1\/lists\/([^/]+)$/, unary(BETA_CALLS.UpdateList, listUpdate)],
];

function decodeName(escaped: string): string {
  try {
    return decodeURIComponent(escaped);
  } catch {
    throw invalid("the path has a malformed % escape");
  }
}

/** A response that is queued behind another on its connection gets no close event of its own. */
function onClose(socket: Socket, response: ServerResponse, run: () => void): void {
  socket.setMaxListeners(0).once("close", run);
  response.once("close", () => {
    socket.off("close", run);
    run();
  });
}

/** A client may name the whole URL, as it would to a proxy. */
function targetOf({ url = "" }: IncomingMessage): [path: string, search: string] {
  const [path = "", search = ""] = url.replace(/^http:\/\/[^/]*/i, "").split("?");
  return [path, search];
}

/** As in Agones, a posted form may stand for a GET. That is what `curl -d` sends. */
function methodsOf({ method = "", headers }: IncomingMessage): string[] {
  const isForm = method === "POST" && headers["content-type"] === "application/x-www-form-urlencoded";
  return isForm ? [method, "GET"] : [method];
}

async function route(session: SdkSession, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const whenOver = (run: () => void): void => onClose(request.socket, response, run);
  whenOver(session.limits.enter("calls"));
  const [path, search] = targetOf(request);
  const onPath = ROUTES.filter(([, pattern]) => (typeof pattern === "string" ? pattern === path : pattern.test(path)));
  if (onPath.length === 0) throw new SdkError("Not Found", status.NOT_FOUND);
  const [, pattern, handler] =
    methodsOf(request).flatMap((wanted) => onPath.filter(([method]) => method === wanted))[0] ?? [];
  if (!handler) throw new SdkError("Method Not Allowed", status.UNIMPLEMENTED);
  const name = pattern instanceof RegExp ? decodeName(pattern.exec(path)?.[1] ?? "") : "";
  await handler({ session, request, response, name, query: new URLSearchParams(search), whenOver });
}

const webSockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: PENDING_BYTES_MAX });

const PROTOCOL_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** `ws` refuses a list of protocols that is blank, as Unreal's is, or malformed. Agones never reads that list. */
function keepFirstProtocol({ headers }: IncomingMessage): void {
  const first = headers["sec-websocket-protocol"]?.split(",")[0]?.trim() ?? "";
  if (PROTOCOL_NAME.test(first)) headers["sec-websocket-protocol"] = first;
  else delete headers["sec-websocket-protocol"];
}

/** Java's HttpClient offers an upgrade to HTTP/2 with every call. Node would hand those to the WebSocket's listener. */
class SdkRequest extends IncomingMessage {
  get upgrade(): boolean {
    return this.headers.upgrade?.toLowerCase() === "websocket";
  }

  set upgrade(_isOffered: boolean) {}
}

/** It never listens: connections are handed to it. A game's streams and idle connections last as long as it likes. */
export function createHttpSdk(session: SdkSession): Server {
  // Go also takes lines that end without a carriage return. No proxy stands here that could read a request otherwise.
  const settings = { IncomingMessage: SdkRequest, requestTimeout: 0, keepAliveTimeout: 0, insecureHTTPParser: true };
  const server = createServer(settings, (request, response) => {
    route(session, request, response).catch((thrown: unknown) => {
      const { code, message } = sdkErrorOf(thrown);
      reply(response, HTTP_STATUS[code] ?? 500, { code, message, details: [] });
    });
  });
  return server.on("upgrade", (request, socket, head) => {
    if (targetOf(request)[0] !== WATCH_PATH) return void socket.end("HTTP/1.1 404 Not Found\r\n\r\n");
    keepFirstProtocol(request);
    webSockets.handleUpgrade(request, socket, head, (webSocket) => {
      webSocket.on("error", () => webSocket.terminate());
      try {
        webSocket.on(
          "close",
          session.watch((result, sent) => webSocket.send(JSON.stringify({ result }), sent)),
        );
      } catch (error) {
        webSocket.close(POLICY_VIOLATION, sdkErrorOf(error).message);
      }
    });
  });
}
