import { useState } from "preact/hooks";
import { messageOf } from "../../../protocol/errors.js";
import { API_ROOT, SAME_PAGE_HEADER, type Session } from "../../../protocol/console.js";
import { Signal, sleep, useWhileVisible } from "./signal.js";

const ANSWER_MS_MAX = 8000;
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
export const outage = new Signal<{ since: number; cause: string } | undefined>(undefined);

export function withQuery(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function open(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(API_ROOT + path, init).catch(() => {
    throw new RequestError(0, "the gateway does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401) session.set(null);
  const status = (await response.json().catch(() => ({}))) as { message?: string };
  throw new RequestError(response.status, status.message ?? `the gateway answered ${response.status}`);
}

export async function send<Answer>(method: "POST" | "DELETE", path: string, body?: string): Promise<Answer> {
  const headers = { [SAME_PAGE_HEADER]: "1", "content-type": "application/json" };
  return (await open(path, { method, headers, body })).json() as Promise<Answer>;
}

export interface Polled<Data> {
  data?: Data;
  error?: RequestError;
}

export interface PollOptions {
  everyMs?: number;
  asText?: boolean;
  /** The page's main request: when it gets no answer, the page says that it is disconnected. */
  vital?: boolean;
  /** Asks at once whenever this changes. */
  refresh?: unknown;
}

/** Asks again and again. The last answer stays through an outage, and until the first one for a new path. */
export function usePoll<Data>(path: string | undefined, options: PollOptions = {}): Polled<Data> {
  const { everyMs = 1000, asText, vital, refresh } = options;
  const [polled, setPolled] = useState<Polled<Data>>({});

  async function ask(url: string, signal: AbortSignal): Promise<RequestError | undefined> {
    let error: RequestError | undefined;
    try {
      const response = await open(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS_MAX)]) });
      const data = (await (asText ? response.text() : response.json())) as Data;
      if (!signal.aborted) setPolled({ data });
    } catch (thrown) {
      error = thrown instanceof RequestError ? thrown : new RequestError(0, messageOf(thrown));
      if (!signal.aborted) setPolled(({ data }) => ({ data, error }));
    }
    return error;
  }

  useWhileVisible(
    async (signal) => {
      while (path !== undefined && !signal.aborted) {
        const error = await ask(path, signal);
        if (signal.aborted) return;
        const cause = error && isOutage(error) ? error.message : undefined;
        if (vital) outage.set(cause === undefined ? undefined : { since: outage.value?.since ?? Date.now(), cause });
        await sleep(cause === undefined ? everyMs : RETRY_MS, signal);
      }
    },
    [path, refresh],
  );
  return polled;
}

function isOutage({ code }: RequestError): boolean {
  return code === 0 || code >= 500;
}
