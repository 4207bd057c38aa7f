import { decode, type Encoding } from "./codec.js";
import { failure, messageOf, type Failure } from "./errors.js";
import {
  formatProblem,
  parseAllocationRequest,
  RESOURCE_BYTES_MAX,
  type AllocationRequest,
  type Problem,
} from "./resources/index.js";

/** Room for JSON's white space around the largest request. */
export const ALLOCATION_BODY_BYTES_MAX = 2 * RESOURCE_BYTES_MAX;

export function failureOfProblems(problems: Problem[]): Failure {
  return failure("Invalid", problems.map(formatProblem).join("; "), problems[0]?.field || undefined);
}

/** Reads the bytes that a matchmaker sent to either allocation subject. Never throws. */
export function readAllocationBody(bytes: Uint8Array, encoding: Encoding): AllocationRequest | Failure {
  if (bytes.length > ALLOCATION_BODY_BYTES_MAX) {
    return failure("Invalid", `the body has ${bytes.length} bytes: send at most ${ALLOCATION_BODY_BYTES_MAX}`);
  }
  try {
    const parsed = parseAllocationRequest(decode(bytes, encoding));
    return parsed.ok ? parsed.request : failureOfProblems(parsed.problems);
  } catch (error) {
    const why = messageOf(error).slice(0, 200);
    return failure("Invalid", `the body cannot be read (${why}): send one object, as JSON or plain MessagePack`);
  }
}
