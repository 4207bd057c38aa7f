import { z } from "zod";
import { fieldNotes, type FieldNote } from "./fields.js";
import { mapValues } from "./json.js";

/** A zod schema with its wrappers taken off: what admission, template identity and spelling hints walk over. */
export type SchemaNode = {
  note: FieldNote;
  isOptional: boolean;
  /** Makes the value of a field that was left out. */
  makeDefault?: () => unknown;
} & (
  | { shape: "object"; members: Record<string, SchemaNode> }
  | { shape: "map"; value: SchemaNode }
  | { shape: "list"; item: SchemaNode; lengthMin: number; lengthMax: number }
  | { shape: "scalar"; schema: z.ZodType; options?: readonly unknown[] }
);

const trees = new WeakMap<z.core.$ZodType, SchemaNode>();

export function schemaTree(schema: z.core.$ZodType): SchemaNode {
  let tree = trees.get(schema);
  if (!tree) trees.set(schema, (tree = build(schema)));
  return tree;
}

function build(schema: z.core.$ZodType): SchemaNode {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) {
    return { ...schemaTree(schema.unwrap()), isOptional: true };
  }
  if (schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return { ...schemaTree(schema.unwrap()), isOptional: true, makeDefault: (): unknown => schema.def.defaultValue };
  }
  const common = { note: fieldNotes.get(schema) ?? {}, isOptional: false };
  if (schema instanceof z.ZodObject) {
    return { ...common, shape: "object", members: mapValues(schema.shape as z.core.$ZodShape, schemaTree) };
  }
  if (schema instanceof z.ZodRecord) return { ...common, shape: "map", value: schemaTree(schema.valueType) };
  if (schema instanceof z.ZodArray) {
    let [lengthMin, lengthMax] = [0, Infinity];
    for (const check of schema.def.checks ?? []) {
      if (check instanceof z.core.$ZodCheckMinLength) lengthMin = check._zod.def.minimum;
      if (check instanceof z.core.$ZodCheckMaxLength) lengthMax = check._zod.def.maximum;
    }
    return { ...common, shape: "list", item: schemaTree(schema.element), lengthMin, lengthMax };
  }
  const options = schema instanceof z.ZodEnum ? schema.options : undefined;
  return { ...common, shape: "scalar", schema: schema as z.ZodType, options };
}
