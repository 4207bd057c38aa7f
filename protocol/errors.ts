/** Programs match on these; people read the message. */
export type ErrorCode =
  | "Invalid"
  | "NotFound"
  | "AlreadyExists"
  | "Conflict"
  /** The request is well formed, but does not apply in the present state. */
  | "NotApplicable"
  | "Forbidden"
  /** Nothing was done, and the same request may succeed shortly. Never means "no server". */
  | "Busy"
  /** Nobody answered in time, so the outcome is unknown. */
  | "Unavailable"
  | "UnsupportedVersion"
  | "Internal";

export interface Failure {
  error: { code: ErrorCode; message: string; field?: string };
}

export function failure(code: ErrorCode, message: string, field?: string): Failure {
  return { error: field === undefined ? { code, message } : { code, message, field } };
}

export function isFailure(reply: unknown): reply is Failure {
  return typeof reply === "object" && reply !== null && "error" in reply;
}

export class StadionError extends Error {
  override readonly name = "StadionError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function failureOf(error: unknown): Failure {
  return failure(error instanceof StadionError ? error.code : "Internal", messageOf(error));
}
