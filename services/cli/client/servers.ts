import { parseMatchName } from "../../../protocol/match-names.js";
import type { GameServer } from "../../../protocol/resources/index.js";
import { ApiError, type Api, type RequestOptions, type ApiList } from "../../lib/api-client/api.js";
import { kindOf, parseNameOf, parseTarget, pathOf, type Target } from "./targets.js";

export async function listServers(
  api: Api,
  namespace: string | undefined,
  query?: RequestOptions["query"],
): Promise<GameServer[]> {
  return (await api.get<ApiList<GameServer>>(pathOf(kindOf("gameservers"), namespace), { query })).items;
}

/**
 * For a command that takes a server or a match: `NAME`, or kubectl's `KIND NAME` and `KIND/NAME`. It asks no record of a
 * match, so that it works while the history is away.
 */
export async function withServerOrMatch<Result>(
  api: Api,
  words: string[],
  use: (target: Required<Target>) => Promise<Result>,
): Promise<Result> {
  const [name = ""] = words;
  const match = { kind: kindOf("matches"), name };
  if (words.length > 1 || name.includes("/"))
    return use(parseNameOf(parseTarget(words).kind === match.kind ? "matches" : "gameservers", words));
  if (!parseMatchName(name)) return use(parseNameOf("gameservers", words));
  const server = { kind: kindOf("gameservers"), name };
  if (await api.find(pathOf(server.kind, api.namespace, name))) return use(server);
  return use(match).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error;
    // The name of a server that has gone may look like a match's.
    return use(server).catch((other: unknown) => Promise.reject(other instanceof ApiError ? error : other));
  });
}

export function isHeld({ status }: GameServer): boolean {
  return status?.state === "Allocated" || status?.state === "Reserved";
}
