import type { Failure } from "../../../protocol/errors.js";
import {
  findKind,
  type KindName,
  type Problem,
  type Refused,
  type ResourceKind,
} from "../../../protocol/resources/index.js";
import { ApiError, badRequest, errorOfFailure, type StatusDetails } from "../http/status.js";

type Named = Pick<ResourceKind, "plural" | "group">;

function qualified(name: string, group: string): string {
  return group ? `${name}.${group}` : name;
}

function described({ plural, group }: Named, name: string): string {
  return `${qualified(plural, group)} ${JSON.stringify(name)}`;
}

export function detailsOf({ plural, group }: Named, name: string): StatusDetails {
  return { name, group: group || undefined, kind: plural };
}

export function notFound(kind: Named, name: string): ApiError {
  return new ApiError(404, "NotFound", `${described(kind, name)} not found`, detailsOf(kind, name));
}

export function alreadyExists(kind: Named, name: string): ApiError {
  return new ApiError(409, "AlreadyExists", `${described(kind, name)} already exists`, detailsOf(kind, name));
}

const MODIFIED = "the object has been modified; please apply your changes to the latest version and try again";

export function conflict(kind: Named, name: string, why: string = MODIFIED): ApiError {
  const message = `Operation cannot be fulfilled on ${described(kind, name)}: ${why}`;
  return new ApiError(409, "Conflict", message, detailsOf(kind, name));
}

/** Agones' clients compare the causes' messages whole, so the remedies are only in the Status' message. */
export function invalid(kindOrName: ResourceKind | KindName, name: string, problems: Problem[]): ApiError {
  const { kind, group } = typeof kindOrName === "string" ? findKind(kindOrName) : kindOrName;
  const lines = problems.map(
    ({ field, message, remedy }) => `${field ? `${field}: ` : ""}${message}${remedy ? ` (${remedy})` : ""}`,
  );
  const listed = lines.length === 1 ? lines.join() : `[${lines.join(", ")}]`;
  const causes = problems.map(({ code, message, field }) => ({ reason: code, message, field }));
  const message = `${qualified(kind, group)} ${JSON.stringify(name)} is invalid: ${listed}`;
  return new ApiError(422, "Invalid", message, { name, group: group || undefined, kind, causes });
}

export function notAdmitted(kind: ResourceKind, name: string, { problems, unknownFields }: Refused): ApiError {
  if (unknownFields.length === 0) return invalid(kind, name, problems);
  const remedyOf = (field: string): string => problems.find((each) => each.field === field)?.remedy ?? "remove it";
  const fields = unknownFields.map((field) => `unknown field "${field}" (${remedyOf(field)})`).join(", ");
  const handled = `${kind.kind} in version "${kind.version}" cannot be handled as a ${kind.kind}`;
  return badRequest(`${handled}: strict decoding error: ${fields}`);
}

/** An actor's refusal, in the words that Kubernetes' clients know. */
export function refusedByActor(kind: ResourceKind, name: string, failure: Failure): ApiError {
  const { code, message, field = "" } = failure.error;
  if (code === "NotFound") return notFound(kind, name);
  if (code === "AlreadyExists") return alreadyExists(kind, name);
  if (code === "Conflict") return conflict(kind, name);
  if (code !== "Invalid") return errorOfFailure(failure);
  return invalid(kind, name, [{ code: "FieldValueInvalid", field, message, value: undefined, remedy: "" }]);
}
