import { useMemo } from "preact/hooks";
import { usePoll, type Polled, type PollOptions, type RequestError } from "./api.js";

export function isRefusal(error: RequestError | undefined): boolean {
  return error !== undefined && error.code >= 400 && error.code < 500;
}

/**
 * Like `usePoll`, but it never gives the answer to another question: there is no data while a new path loads, or once
 * the gateway refuses. Through an outage, the last answer stays.
 */
export function useAnswer<Data>(path: string, options?: PollOptions): Polled<Data> {
  const polled = usePoll<Data>(path, options);
  const earlier = useMemo(() => polled, [path]);
  const error = polled.error === earlier.error ? undefined : polled.error;
  return { data: isRefusal(error) || polled.data === earlier.data ? undefined : polled.data, error };
}
