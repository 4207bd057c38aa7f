import { decode } from "../../../protocol/codec.js";
import { formatFileProblem, readManifests } from "../../lib/manifests/index.js";
import { isJsonObject, shown, type JsonObject } from "../../../protocol/resources/index.js";
import { ApiError, badRequest } from "../http/status.js";
import type { Call } from "./call.js";
import { decodeProtobuf, PROTOBUF_TYPE } from "./protobuf.js";

export function mediaTypeOf({ request }: Pick<Call, "request">): string {
  return request.headers["content-type"]?.split(";")[0]?.trim().toLowerCase() || "application/json";
}

export function unsupportedMediaType(accepted: string[]): ApiError {
  const message = `the body of the request was in an unknown format - accepted media types include: ${accepted.join(", ")}`;
  return new ApiError(415, "UnsupportedMediaType", message);
}

export function parseJson(body: Buffer): unknown {
  try {
    return decode(body, "json");
  } catch (error) {
    // The parser's own message quotes the body, which may be a Secret.
    const position = /at position \d+/.exec(String(error))?.[0];
    throw badRequest(`the body is not valid JSON in UTF-8${position ? ` (${position})` : ""}`);
  }
}

export function parseYaml(body: Buffer): unknown {
  const [document, second] = readManifests(body, "body");
  if (!document || second) throw badRequest("the body must hold exactly one object");
  if (!document.ok) throw badRequest(document.problems.map(formatFileProblem).join("; "));
  return document.value;
}

export function requireObject(value: unknown): JsonObject {
  if (!isJsonObject(value)) throw badRequest(`the body is ${shown(value)}: send an object`);
  return value;
}

export function objectIn(call: Pick<Call, "request" | "body">): JsonObject {
  const type = mediaTypeOf(call);
  if (type === "application/json") return requireObject(parseJson(call.body));
  if (type === "application/yaml") return requireObject(parseYaml(call.body));
  if (type === PROTOBUF_TYPE) return decodeProtobuf(call.body);
  throw unsupportedMediaType(["application/json", "application/yaml"]);
}

export function metadataIn(object: unknown): JsonObject {
  return isJsonObject(object) && isJsonObject(object.metadata) ? object.metadata : {};
}

/** Fills in what the path says of the object, and refuses a body that says otherwise: only the path was authorized. */
export function placed({ kind, namespace, name }: Call, object: JsonObject): JsonObject {
  const metadata = object.metadata ?? {};
  if (!isJsonObject(metadata)) throw badRequest(`metadata is ${shown(metadata)}: send an object`);
  const agreed = (field: string, inBody: unknown, inPath: string): unknown => {
    if (!inBody || !inPath || inBody === inPath) return inPath || inBody || undefined;
    throw badRequest(`${field} is ${shown(inBody)} in the body and ${shown(inPath)} in the path: make them the same`);
  };
  return {
    ...object,
    apiVersion: object.apiVersion || kind.apiVersion,
    kind: agreed("kind", object.kind, kind.kind),
    metadata: {
      ...metadata,
      name: agreed("metadata.name", metadata.name, name),
      namespace: kind.namespaced ? agreed("metadata.namespace", metadata.namespace, namespace) : undefined,
    },
  };
}
