import { useEffect, useState } from "preact/hooks";
import { API_ROOT, NOT_SIGNED_IN, SAME_PAGE_HEADER, type Session } from "../../../protocol/console.js";
import { withConnection } from "./connections.js";
import { Signal, sleep, useWhileVisible } from "./signal.js";

const ANSWER_MS_MAX = 8000;
export const NO_ANSWER = "the gateway does not answer";
export const RETRY_MS = 1000;

/** `code` is the HTTP status, or 0 if there was no answer. */
export class RequestError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** Null when nobody is signed in, and undefined until that is known. */
export const session = new Signal<Session | null | undefined>(undefined);
/** Why the last session ended, unless its user ended it. */
export const sessionEnd = new Signal<string | undefined>(undefined);

/** How the page's main request fares: when it was last answered, and why it has failed since. */
export const mainRequest = new Signal<{ answeredAt?: number; failure?: string }>({});
/** Counts the outages that have ended. After each, everything is asked for at once. */
export const recoveries = new Signal(0);

export function withQuery(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

function endSession(why: string): void {
  if (session.value === null) return;
  const wasSignedIn = session.value !== undefined;
  if (why !== NOT_SIGNED_IN) sessionEnd.set(why);
  else if (wasSignedIn) sessionEnd.set("this browser was signed out");
  session.set(null);
}

function failureOf(thrown: unknown): RequestError {
  if (thrown instanceof RequestError) return thrown;
  const isLate = thrown instanceof DOMException && thrown.name === "TimeoutError";
  return new RequestError(0, isLate ? `no answer came within ${ANSWER_MS_MAX / 1000} s` : NO_ANSWER);
}

export async function open(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(API_ROOT + path, init).catch((error: unknown) => Promise.reject(failureOf(error)));
  if (response.ok) return response;
  const { message = `the gateway answered ${response.status}` } = (await response.json().catch(() => ({}))) as {
    message?: string;
  };
  if (response.status === 401) endSession(message);
  throw new RequestError(response.status, message);
}

/** For a request that is given up if it takes too long. */
export function withDeadline(signal: AbortSignal): AbortSignal {
  return AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS_MAX)]);
}

function read(path: string, signal: AbortSignal, asText?: boolean): Promise<unknown> {
  return withConnection("request", signal, async () => {
    const response = await open(path, { signal });
    return asText ? response.text() : (response.json() as Promise<unknown>);
  });
}

export async function send<Answer>(method: "POST" | "DELETE", path: string, body?: string): Promise<Answer> {
  const headers = { [SAME_PAGE_HEADER]: "1", "content-type": "application/json" };
  const signal = AbortSignal.timeout(ANSWER_MS_MAX);
  return (await open(path, { method, headers, body, signal })).json() as Promise<Answer>;
}

export interface Polled<Data> {
  data?: Data;
  error?: RequestError;
  /** The path or `refresh` has changed, and `data` is from before that. */
  isOutdated?: boolean;
}

export interface PollOptions {
  everyMs?: number;
  asText?: boolean;
  /** The page's main request: while it fails, the page is not live, however well the cluster is. */
  vital?: boolean;
  /** Asks at once whenever this changes. */
  refresh?: unknown;
}

/** Asks again and again. The last answer stays through an outage, and until the first one for a new path. */
export function usePoll<Data>(path: string | undefined, options: PollOptions = {}): Polled<Data> {
  const { everyMs = 1000, asText, vital, refresh } = options;
  const [polled, setPolled] = useState<Polled<Data> & { path?: string; refresh?: unknown }>({});

  async function ask(url: string, signal: AbortSignal): Promise<RequestError | undefined> {
    let error: RequestError | undefined;
    try {
      const data = (await read(url, withDeadline(signal), asText)) as Data;
      if (!signal.aborted) setPolled({ data, path, refresh });
    } catch (thrown) {
      error = failureOf(thrown);
      if (!signal.aborted) setPolled((last) => ({ ...last, error }));
    }
    return error;
  }

  useWhileVisible(
    async (signal) => {
      while (path !== undefined && !signal.aborted) {
        const error = await ask(path, signal);
        if (signal.aborted) return;
        const failure = error && isOutage(error) ? error.message : undefined;
        if (vital) mainRequest.set(failure ? { ...mainRequest.value, failure } : { answeredAt: Date.now() });
        await sleep(failure ? RETRY_MS : everyMs, signal);
      }
    },
    [path, refresh, recoveries.use()],
  );
  useEffect(() => () => void (vital && mainRequest.set({})), []);
  const { data, error } = polled;
  return { data, error, isOutdated: polled.path !== path || polled.refresh !== refresh };
}

function isOutage({ code }: RequestError): boolean {
  return code === 0 || code >= 500;
}
