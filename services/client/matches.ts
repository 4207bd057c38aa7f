import type { EndedPage, ShownGap } from "../../protocol/messages/index.js";
import { dnsLabelError } from "../../protocol/resources/labels.js";
import { subjects } from "../../protocol/subjects.js";
import type { MatchRequests } from "./match-requests.js";
import { MatchError, type ClientOptions, type EndedMatch, type MatchOptions, type StadionClient } from "./types.js";

/** A gateway that dies holds a reader up for about this long. */
const WAIT_SECONDS = 2;

export type MatchCalls = Pick<StadionClient, "match" | "end" | "ended">;

export function matchCalls(requests: MatchRequests, defaults: Required<ClientOptions>): MatchCalls {
  const { timeoutMs } = defaults;

  function subjectOf(verb: string, { namespace = defaults.namespace }: MatchOptions): string {
    // A dot, a wildcard or a space in a name would reach another subject.
    const problem = dnsLabelError(namespace);
    if (problem)
      throw new MatchError("Invalid", `namespace is ${JSON.stringify(namespace.slice(0, 100))}: it ${problem}`);
    return subjects.matches(namespace, verb);
  }

  return {
    match: async (name, options = {}) =>
      requests.ask(subjectOf("get", options), { name }, { timeoutMs, signal: options.signal }),

    end: async (name, options = {}) =>
      requests.ask(subjectOf("end", options), { name }, { timeoutMs, signal: options.signal }),

    ended(options = {}) {
      const { fleet, after } = options;
      const stopped = new AbortController();
      const signal = AbortSignal.any([stopped.signal, ...(options.signal ? [options.signal] : [])]);
      const ask = async (body: object, patience: { timeoutMs: number; waitMs?: number }): Promise<EndedPage> =>
        requests.ask(subjectOf("ended", options), { fleet, ...body }, { ...patience, signal });
      // Asked at once, since "now" is when this is called, and not when the loop begins.
      const first = ask({ after }, { timeoutMs });
      first.catch(() => {});

      async function* follow(): AsyncGenerator<EndedMatch, void> {
        let gaps: ShownGap[] = [];
        try {
          for (let page = await first; ;) {
            gaps.push(...page.gaps);
            for (const item of page.items) {
              signal.throwIfAborted();
              yield gaps.length > 0 ? { ...item, gaps } : item;
              gaps = [];
            }
            const patience = { timeoutMs: Infinity, waitMs: WAIT_SECONDS * 1000 };
            page = await ask({ after: page.cursor, waitSeconds: WAIT_SECONDS }, patience);
          }
        } catch (error) {
          if (!signal.aborted && !requests.wasClosed) throw error;
        }
      }

      const matches = follow();
      return {
        [Symbol.asyncIterator]() {
          return this;
        },
        next: () => matches.next(),
        // A generator's own `return` would wait for the next match.
        return() {
          stopped.abort();
          return matches.return();
        },
      };
    },
  };
}
