import { StadionError, type ErrorCode, type Failure } from "../../../protocol/errors.js";

export interface StatusDetails {
  name?: string;
  group?: string;
  kind?: string;
  uid?: string;
  causes?: { reason: string; message: string; field?: string }[];
  retryAfterSeconds?: number;
}

/** An answer in the shape of a Kubernetes Status. */
export class ApiError extends Error {
  override readonly name = "ApiError";

  constructor(
    readonly code: number,
    readonly reason: string,
    message: string,
    readonly details?: StatusDetails,
  ) {
    super(message);
  }

  toStatus(): object {
    const { message, reason, details, code } = this;
    return { kind: "Status", apiVersion: "v1", metadata: {}, status: "Failure", message, reason, details, code };
  }
}

export function badRequest(message: string): ApiError {
  return new ApiError(400, "BadRequest", message);
}

export function noSuchPath(): ApiError {
  return new ApiError(404, "NotFound", "the server could not find the requested resource", {});
}

export function methodNotAllowed(message: string): ApiError {
  return new ApiError(405, "MethodNotAllowed", message);
}

export function expired(message: string): ApiError {
  return new ApiError(410, "Expired", message);
}

const STATUS_OF: Record<ErrorCode, [code: number, reason: string]> = {
  Invalid: [422, "Invalid"],
  NotFound: [404, "NotFound"],
  AlreadyExists: [409, "AlreadyExists"],
  Conflict: [409, "Conflict"],
  NotApplicable: [409, "NotApplicable"],
  Forbidden: [403, "Forbidden"],
  Busy: [503, "ServiceUnavailable"],
  Unavailable: [503, "ServiceUnavailable"],
  UnsupportedVersion: [500, "InternalError"],
  Internal: [500, "InternalError"],
};

export function errorOfFailure({ error }: Failure): ApiError {
  const [code, reason] = STATUS_OF[error.code] ?? STATUS_OF.Internal;
  // Kubernetes' clients resend whatever has a Retry-After, which is harmless only if nothing was done.
  return new ApiError(code, reason, error.message, error.code === "Busy" ? { retryAfterSeconds: 1 } : undefined);
}

/** Undefined for anything else, which is a bug: its text belongs in the log and not in the answer. */
export function asApiError(error: unknown): ApiError | undefined {
  if (error instanceof ApiError) return error;
  return error instanceof StadionError ? errorOfFailure({ error }) : undefined;
}
