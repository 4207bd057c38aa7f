import { z } from "zod";
import { isQuantity } from "./quantities.js";
import { INT32_MAX, INT64_MAX } from "./limits.js";

/** What admission and the docs need to know of a field, beyond its shape. */
export interface FieldNote {
  /** Why the field is refused, and what to do instead. */
  refused?: { reason: string; remedy: string };
  /** Kept, and never acted on. pod-support.ts says whether a host runs a server that has it. */
  ignored?: true;
  /** What a valid value looks like, where the type does not say. */
  expected?: string;
  /** Go clients send 0 or "" for a value that was never set. */
  zeroIsUnset?: true;
  /** Here and below, a 0 is kept, and means the same as no value. */
  zeroIsBlank?: true;
  /** Its 0 or false is not the same as leaving it out. */
  zeroCounts?: true;
  /** A map whose every entry narrows a choice, so that a null one is refused and not dropped. */
  narrows?: true;
  /** No problem repeats a value from in here. */
  secret?: true;
  quantity?: true;
}

export const fieldNotes = z.registry<FieldNote>();

export function noted<Schema extends z.ZodType>(schema: Schema, note: FieldNote): Schema {
  const copy = schema.clone();
  fieldNotes.add(copy, note);
  return copy;
}

/** A field that other systems have, and that is refused by name. */
export function refused(reason: string, remedy: string): z.ZodOptional<z.ZodNever> {
  return noted(z.never(), { refused: { reason, remedy } }).optional();
}

export const text = z.string();
export const flag = z.boolean();
export const texts = z.array(text);
export const textMap = z.record(text, text);

export function integer(min: number = 0, max: number = INT32_MAX): z.ZodNumber {
  return z.number().int().min(min).max(max);
}

export const whole = integer(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);

/** zod's own integers stop at 2^53. */
export const int64 = z
  .number()
  .min(0)
  .max(2 ** 63)
  .refine(Number.isInteger)
  .overwrite((value) => Math.min(value, INT64_MAX))
  .meta({ type: "integer", format: "int64" });

export const portNumber = noted(integer(1, 65_535), { zeroIsUnset: true });

export const intOrString = noted(z.union([integer(-INT32_MAX), text]), {
  expected: 'a whole number, or a text such as "25%"',
}).meta({ "x-kubernetes-int-or-string": true });

export const quantity = noted(z.union([text, z.number()]).refine(isQuantity).overwrite(String), {
  quantity: true,
  expected: "a quantity such as 500m, 2 or 256Mi",
}).meta({ "x-kubernetes-int-or-string": true });

export const timestamp = noted(z.iso.datetime({ offset: true }), {
  expected: "an RFC 3339 time such as 2030-01-31T18:00:00Z",
  zeroIsUnset: true,
});
