import type { GameServer } from "../../../protocol/resources/index.js";
import type { Api, RequestOptions, ApiList } from "../../lib/api-client/api.js";
import { kindOf, pathOf } from "./targets.js";

export async function listServers(
  api: Api,
  namespace: string | undefined,
  query?: RequestOptions["query"],
): Promise<GameServer[]> {
  return (await api.get<ApiList<GameServer>>(pathOf(kindOf("gameservers"), namespace), { query })).items;
}

export function isHeld({ status }: GameServer): boolean {
  return status?.state === "Allocated" || status?.state === "Reserved";
}
