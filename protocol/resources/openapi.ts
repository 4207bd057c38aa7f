import { z } from "zod";
import { fieldNotes } from "./fields.js";
import type { JsonObject } from "./json.js";
import { findKind, type ResourceKind } from "./kinds.js";
import type { KindName } from "./resource.js";

function annotate(zodSchema: z.core.$ZodType, jsonSchema: z.core.JSONSchema.BaseSchema): void {
  const note = fieldNotes.get(zodSchema);
  if (note?.ignored) jsonSchema.description = 'Kubernetes only: "stadion validate" says what hosts make of it.';
  if (note?.refused) jsonSchema.description = `Refused: ${note.refused.reason}.`;
  if (jsonSchema.format === "date-time") delete jsonSchema.pattern;
  if (jsonSchema.format === "int64") delete jsonSchema.maximum;
  if (note?.refused || zodSchema instanceof z.ZodUnknown) {
    delete jsonSchema.not;
    jsonSchema["x-kubernetes-preserve-unknown-fields"] = true;
  }
}

/** A schema as OpenAPI 3.0, with nothing left as a reference. */
export function toOpenApi(schema: z.ZodType): JsonObject {
  const options = { target: "openapi-3.0", io: "input", reused: "inline" } as const;
  return { ...z.toJSONSchema(schema, { ...options, override: (at) => annotate(at.zodSchema, at.jsonSchema) }) };
}

const schemas = new Map<KindName, JsonObject>();

/** What `kubectl explain` shows. The result is shared: do not change it. */
export function openApiSchemaOf(kindOrName: ResourceKind | KindName): JsonObject {
  const { kind, group, version, schema } = typeof kindOrName === "string" ? findKind(kindOrName) : kindOrName;
  const result = schemas.get(kind) ?? {
    ...toOpenApi(schema),
    "x-kubernetes-group-version-kind": [{ group, version, kind }],
  };
  schemas.set(kind, result);
  return result;
}
