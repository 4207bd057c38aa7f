import type { IncomingMessage, ServerResponse } from "node:http";
import { failure } from "../../../protocol/errors.js";
import { getOwn, isSourceKind, SOURCE_JSON_BYTES_MAX, type Verb } from "../../../protocol/resources/index.js";
import type { GatewayContext, GatewayModule } from "../context.js";
import { callerOf, TOO_MANY } from "../http/entrance.js";
import { closedSignal, sendError, sendJson, sendText } from "../http/messages.js";
import { ApiError, errorOfFailure, methodNotAllowed, noSuchPath } from "../http/status.js";
import { objectIn, placed } from "./body.js";
import { type Handler, authorizeCall, flagOf, isDryRun, type Call } from "./call.js";
import { discoveryDocument } from "./discovery.js";
import { notFound } from "./errors.js";
import { acceptSetup, setupKindAt } from "./namespace-setup.js";
import { openApiDocument } from "./openapi.js";
import { kindAt, parseResourcePath, type ResourcePath } from "./paths.js";
import { answerReview, reviewAt } from "./reviews.js";
import { subresourcesOf } from "./subresources.js";
import { handlerFor } from "./verbs.js";
import type { ServedKind } from "./views/view.js";

const NO_BODY = Buffer.alloc(0);

function verbOf(method: string | undefined, path: ResourcePath, query: URLSearchParams): Verb | undefined {
  const { name, subresource, isWatch } = path;
  if (method === "GET") return !subresource && (isWatch || flagOf(query, "watch")) ? "watch" : name ? "get" : "list";
  if (isWatch) return undefined;
  if (method === "DELETE") return name ? "delete" : "deletecollection";
  if (method === "POST") return !name || subresource ? "create" : undefined;
  if (method === "PUT" && name) return "update";
  return method === "PATCH" && name ? "patch" : undefined;
}

function handlerOf(kind: ServedKind, path: ResourcePath, verb: Verb | undefined): Handler {
  const subresource = getOwn(subresourcesOf(kind), path.subresource);
  if (path.subresource && !subresource) throw noSuchPath();
  const mayLackNamespace = verb === "list" || verb === "watch" ? !path.name : false;
  if (kind.namespaced ? !path.namespace && !mayLackNamespace : path.namespace) throw noSuchPath();
  // None is ever stored. `kubectl apply` reads a named one first, and creates it only after a 404.
  if (kind.kind === "GameServerAllocation" && path.name) throw notFound(kind, path.name);
  const { verbs } = subresource ?? kind;
  if (verb && verbs.includes(verb)) return subresource?.serve ?? handlerFor(kind, verb);
  throw methodNotAllowed(`${[kind.plural, path.subresource].filter(Boolean).join("/")} takes only ${verbs.join(", ")}`);
}

function serveDocument(request: IncomingMessage, response: ServerResponse, path: string): void {
  const discovery = discoveryDocument(path);
  const document = discovery
    ? { type: "application/json", body: JSON.stringify(discovery) }
    : openApiDocument(path, request.headers.accept ?? "");
  if (!document) throw noSuchPath();
  if (request.method !== "GET") throw methodNotAllowed(`${path} takes only GET`);
  sendText(response, 200, document.body, document.type);
}

/** Were the header ignored, `kubectl --as` would act, and `can-i --as` answer, with the caller's own role. */
function refuseImpersonation({ headers }: IncomingMessage): void {
  const header = Object.keys(headers).find((name) => name.startsWith("impersonate-"));
  if (header === undefined) return;
  const asked = `${header}: ${JSON.stringify(headers[header])}`;
  const remedy = "leave out --as, and use that user's own credential";
  throw new ApiError(403, "Forbidden", `Stadion has no impersonation (${asked}): ${remedy}`);
}

export function createApi(context: GatewayContext, modules: GatewayModule[]): GatewayContext["serveApi"] {
  async function allocate(call: Call): Promise<void> {
    const { namespace, request, response } = call;
    const caller = callerOf(request, call.identity);
    if (context.entrance.refuses(caller)) throw errorOfFailure(failure("Busy", TOO_MANY));
    call.body = await context.bodies.read(request);
    await context.entrance.turn(caller);
    if (response.destroyed) return;
    const allocator = modules.find((module) => module.createAllocation);
    const create = {
      namespace,
      request,
      response,
      body: placed(call, objectIn(call)),
      dryRun: isDryRun(call),
      isStrict: call.query.get("fieldValidation") === "Strict",
      signal: closedSignal(response),
    };
    if (!allocator?.createAllocation) throw noSuchPath();
    sendJson(response, 201, await allocator.createAllocation(create));
  }

  const serve: GatewayContext["serveApi"] = async (request, response, identity, url) => {
    if (identity.role === "join" || identity.role === "host") {
      throw new ApiError(403, "Forbidden", `a ${identity.role} credential is for agents, not for the API`);
    }
    const pathname = url.pathname.replace(/\/$/, "");
    const path = parseResourcePath(pathname);
    if (!path) return serveDocument(request, response, pathname);
    // After discovery, whose errors kubectl shows as "unknown".
    refuseImpersonation(request);
    const { searchParams: query } = url;
    const [kind, verb] = [kindAt(path), verbOf(request.method, path, query)];
    const review = reviewAt(path);
    if (review) {
      if (verb !== "create") throw methodNotAllowed(`${path.plural} takes only create`);
      const object = objectIn({ request, body: await context.bodies.read(request) });
      // Read again once the model holds every revocation.
      await context.model.sync();
      return sendJson(response, 201, answerReview(review, await context.authenticate(request), object));
    }
    const setupKind = verb === "create" ? setupKindAt(path) : undefined;
    if (setupKind) return acceptSetup(context, { request, response, identity }, path, setupKind);
    if (!kind) throw noSuchPath();
    const handle = handlerOf(kind, path, verb);

    const { namespace, name } = path;
    const target = {
      verb: getOwn(subresourcesOf(kind), path.subresource)?.needs ?? (verb as Verb),
      kind,
      namespace,
      name,
    };
    const call: Call = { context, request, response, query, identity, ...target, body: NO_BODY };
    authorizeCall(call);
    if (kind.kind === "GameServerAllocation") return allocate(call);
    const bytesMax = isSourceKind(kind.kind) ? SOURCE_JSON_BYTES_MAX : undefined;
    if (request.method !== "GET") call.body = await context.bodies.read(request, bytesMax);
    // As in Kubernetes, version 0 accepts a stale answer, which also works while the journal takes no writes.
    const takesAnyVersion = request.method === "GET" && query.get("resourceVersion") === "0";
    await (takesAnyVersion ? context.model.reach(0) : context.model.sync());
    // Authorized again, now that the model holds every revocation.
    authorizeCall(call);
    await handle(call);
  };

  return (request, response, identity, url) =>
    serve(request, response, identity, url).catch((error: unknown) => sendError(response, error, context.log));
}
