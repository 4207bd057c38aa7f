import { status } from "@grpc/grpc-js";
import { messageOf } from "../../../../protocol/errors.js";

export class SdkError extends Error {
  override readonly name = "SdkError";

  /** Agones gives every refusal about counters, lists and players the code UNKNOWN, and games compare the text. */
  constructor(
    message: string,
    readonly code: status = status.UNKNOWN,
  ) {
    super(message);
  }
}

export function sdkErrorOf(error: unknown): SdkError {
  return error instanceof SdkError ? error : new SdkError(messageOf(error), status.INTERNAL);
}
