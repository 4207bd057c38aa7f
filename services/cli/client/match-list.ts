import type { Api, RequestOptions } from "../../lib/api-client/api.js";
import { note } from "../../lib/terminal/terminal.js";
import { MATCHES_LISTED, type MatchOptions } from "./match-options.js";

const PAGE = 1000;

interface Page {
  metadata: { continue?: string };
  items?: unknown[];
  rows?: unknown[];
}

export function matchQuery({ fleet, since, outcome, requestId }: MatchOptions): RequestOptions["query"] {
  return { fleet, since, outcome, requestId };
}

/** Joins pages into one list or table, which has the first page's version. */
export async function readMatches<Reply>(
  api: Api,
  path: string,
  request: RequestOptions,
  options: MatchOptions,
): Promise<Reply> {
  const limit = options.limit === 0 ? Infinity : (options.limit ?? MATCHES_LISTED);
  const found: unknown[] = [];
  let first: Page | undefined;
  let next: string | undefined;
  do {
    const paging = { limit: String(Math.min(PAGE, limit - found.length)), continue: next };
    const page = await api.get<Page>(path, {
      ...request,
      query: { ...request.query, ...matchQuery(options), ...paging },
    });
    found.push(...(page.items ?? page.rows ?? []));
    [first, next] = [first ?? page, page.metadata.continue];
  } while (next && found.length < limit);
  if (next && options.limit === undefined)
    note(`Only the newest ${limit} matches are shown. Narrow the list with --since or --fleet, or raise --limit.`);
  return { ...first, [first.items ? "items" : "rows"]: found } as Reply;
}
