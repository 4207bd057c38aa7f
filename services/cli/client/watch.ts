import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs } from "../../../protocol/back-off.js";
import { messageOf } from "../../../protocol/errors.js";
import {
  ApiError,
  hasStatus,
  UnreachableError,
  type Api,
  type ApiStatus,
  type RequestOptions,
} from "../../lib/api-client/api.js";
import { warn } from "../../lib/terminal/terminal.js";

/** A wait outlasts a gateway's restart or a failover, but not a cluster that is gone. */
const OUTAGE_MS_MAX = 30_000;
const RECONNECT_MS = 500;
const OUTAGE_BACK_OFF = { firstMs: 125, maxMs: RECONNECT_MS };
const POLL_BACK_OFF = { firstMs: 50, maxMs: 1000 };

/** Decides whether a command that has reached the cluster once tries again after a failure. */
export class Outage {
  private since?: number;
  private failures = 0;

  end(): void {
    this.since = undefined;
    this.failures = 0;
  }

  /** Resolves when it is time for another try, or throws `error`. */
  async waitOrThrow(error: unknown): Promise<void> {
    const isTemporary = error instanceof UnreachableError || hasStatus(error, 503) || hasStatus(error, 504);
    if (!isTemporary || performance.now() - (this.since ?? performance.now()) > OUTAGE_MS_MAX) throw error;
    if (this.since === undefined) warn(`${messageOf(error)} Trying for another ${OUTAGE_MS_MAX / 1000} s.`);
    this.since ??= performance.now();
    await sleep(backOffMs(OUTAGE_BACK_OFF, this.failures++));
  }
}

export interface WatchEvent<Item> {
  type: "ADDED" | "MODIFIED" | "DELETED";
  object: Item;
}

type WireEvent<Item> =
  | (WatchEvent<Item> & { object: Versioned })
  | { type: "BOOKMARK"; object: Versioned }
  | { type: "ERROR"; object: ApiStatus & { code: number } };

interface Versioned {
  metadata?: { resourceVersion?: string };
}

/**
 * Every change after `version`, or without one, all that exists and then every change. It goes on across broken
 * connections, and ends only when `options.signal` is aborted.
 */
export async function* watch<Item>(
  api: Api,
  path: string,
  options: RequestOptions,
  version?: string,
): AsyncGenerator<WatchEvent<Item>> {
  const outage = new Outage();
  while (!options.signal?.aborted) {
    try {
      const query = { ...options.query, watch: "true", allowWatchBookmarks: "true", resourceVersion: version };
      for await (const line of api.lines(path, { ...options, query })) {
        const event = JSON.parse(line) as WireEvent<Item>;
        if (event.type === "ERROR") throw new ApiError(event.object.code, event.object);
        outage.end();
        // The first objects of a watch without a version come in no order, so none of them is a place to resume at.
        if (version !== undefined || event.type !== "ADDED") version = event.object.metadata?.resourceVersion;
        if (event.type !== "BOOKMARK") yield event;
      }
      await sleep(RECONNECT_MS);
    } catch (error) {
      if (options.signal?.aborted) return;
      if (hasStatus(error, 410) && version !== undefined) version = undefined;
      else await outage.waitOrThrow(error);
    }
  }
}

/** Asks `isDone` ever less often. False if `timeoutMs` passes first; 0 is no limit. */
export async function pollUntil(isDone: () => Promise<boolean>, timeoutMs = 0): Promise<boolean> {
  const deadline = timeoutMs > 0 ? performance.now() + timeoutMs : Infinity;
  const outage = new Outage();
  for (let attempt = 0; ; attempt++) {
    try {
      if (await isDone()) return true;
      outage.end();
    } catch (error) {
      await outage.waitOrThrow(error);
    }
    if (performance.now() >= deadline) return false;
    await sleep(Math.min(backOffMs(POLL_BACK_OFF, attempt), deadline - performance.now()));
  }
}
