import { createHash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { BUILD_BYTES_MAX, BUILD_KIND, type StoredBuild } from "../../../protocol/builds.js";
import { StadionError } from "../../../protocol/errors.js";
import { shown } from "../../../protocol/resources/index.js";
import { nameError } from "../../../protocol/resources/labels.js";
import { mebibytes } from "../../../protocol/words.js";
import { addAuditEntry } from "../audit/acts.js";
import type { GatewayContext, Route } from "../context.js";
import { sendJson } from "../http/messages.js";
import { ApiError, badRequest, methodNotAllowed } from "../http/status.js";
import { buildKey } from "./keys.js";

const PATH = /^\/apis\/stadion\.dev\/v1alpha1\/namespaces\/([^/]+)\/builds\/([^/]+)$/;
/** Each holds a few parts in memory, and is hashed on the thread that allocates. */
const PUSHES_MAX = 4;
const STALL_MS = 120_000;
const NO_STORE =
  "the cluster has no store for builds: start its servers with --store s3://BUCKET/PREFIX, or serve the archive yourself and give spec.artifact.url";

function lengthOf({ headers }: IncomingMessage): number {
  const bytes = Number(headers["content-length"]);
  if (!(bytes > 0)) throw new ApiError(411, "BadRequest", "send the archive as the body, with its Content-Length");
  if (bytes <= BUILD_BYTES_MAX) return bytes;
  const message = `the build has ${mebibytes(bytes)}: leave out enough to stay within ${BUILD_BYTES_MAX / 2 ** 30} GiB`;
  throw new ApiError(413, "RequestEntityTooLarge", message);
}

/** Ends well only if the body has the digest and `accept` agrees. Until then the store shows nothing. */
async function* checked(request: IncomingMessage, sha256: string, accept: () => Promise<void>): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  try {
    // Not destroyed if the store fails, so that the caller can be told.
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      hash.update(chunk);
      yield chunk;
    }
  } catch {
    throw badRequest("the upload broke off, and nothing was stored: push again");
  }
  const found = hash.digest("hex");
  if (found !== sha256)
    throw badRequest(
      `what came has the SHA-256 ${found}, not ${sha256}, and was not stored: push again once the files have stopped changing`,
    );
  await accept();
}

export function pushRoute(context: GatewayContext): Route {
  let pushes = 0;
  const handle: Route["handle"] = async (request, response, { pathname }) => {
    const [, namespace = "", sha256 = ""] = PATH.exec(pathname) ?? [];
    const identity = await context.authenticate(request);
    // Also for GET, which is a push's first step: who may not push is told so, whatever the store has.
    const authorize = (): void => context.authorize(identity, "create", BUILD_KIND, namespace);
    authorize();
    if (request.method !== "GET" && request.method !== "PUT") throw methodNotAllowed("a build takes GET and PUT");
    if (nameError(namespace)) throw badRequest(`the namespace is ${shown(namespace)}: give a name such as "default"`);
    if (!/^[0-9a-f]{64}$/.test(sha256))
      throw badRequest(
        `the build's name is ${shown(sha256)}: give its SHA-256, as 64 hexadecimal digits in lower case`,
      );
    const { store } = context;
    if (!store) throw new StadionError("NotApplicable", NO_STORE);
    const key = buildKey(namespace, sha256);

    if (request.method === "GET") {
      const bytes = await store.sizeOf(key);
      if (bytes === undefined) throw new StadionError("NotFound", `${sha256} has not been pushed to "${namespace}"`);
      return sendJson(response, 200, { sha256, namespace, bytes } satisfies StoredBuild);
    }

    const bytes = lengthOf(request);
    if (pushes >= PUSHES_MAX)
      throw new StadionError("Busy", `this gateway takes ${PUSHES_MAX} pushes at a time: try again`);
    const accept = async (): Promise<void> => {
      // A push can take an hour, and its credential may have been revoked since.
      authorize();
      const audit = { at: Date.now(), by: identity.name, verb: "push", kind: BUILD_KIND, namespace, name: sha256 };
      await addAuditEntry(context, { ...audit, summary: mebibytes(bytes) }, { isRequired: true });
    };
    request.socket.setTimeout(STALL_MS);
    pushes++;
    await store.write(key, bytes, checked(request, sha256, accept)).finally(() => pushes--);
    sendJson(response, 201, { sha256, namespace, bytes } satisfies StoredBuild);
  };
  return { listeners: ["api"], path: (path) => PATH.test(path), takesLongBody: true, handle };
}
