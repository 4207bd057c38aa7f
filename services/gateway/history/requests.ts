import type { z } from "zod";
import { StadionError } from "../../../protocol/errors.js";
import { getOwn, isJsonObject, shown } from "../../../protocol/resources/index.js";

/** Throws a `StadionError` that names the field. */
export function parseRequest<Schema extends z.ZodObject>(schema: Schema, body: unknown): z.infer<Schema> {
  const parsed = schema.safeParse(body);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const field = String(issue?.path[0] ?? "");
  const value = isJsonObject(body) ? getOwn(body, field) : undefined;
  const problem = field
    ? `${field} is ${value === undefined ? "missing" : shown(value)} (${issue?.message})`
    : `the request cannot be used (${issue?.message.slice(0, 200)})`;
  throw new StadionError(
    "Invalid",
    `${problem}: send one object with the fields ${Object.keys(schema.shape).join(", ")}`,
  );
}
