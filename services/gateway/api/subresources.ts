import { EXPLAINED_KINDS } from "../../../protocol/explanation.js";
import { RESOURCE_KINDS, type KindName, type Verb } from "../../../protocol/resources/index.js";
import { serveWhy } from "../why/serve-why.js";
import type { Call } from "./call.js";
import { serveInspect } from "./inspect.js";
import { serveGet } from "./list.js";
import { serveLog } from "./log.js";
import { serveHistory, serveRollout } from "./rollout.js";
import { serveScale } from "./scale.js";

export interface Subresource {
  kinds: KindName[];
  verbs: Verb[];
  /** The record need not exist. */
  serve(call: Call): void | Promise<void>;
}

function kindsWith(subresource: "scale" | "status"): KindName[] {
  return RESOURCE_KINDS.filter(({ subresources }) => subresources.includes(subresource)).map(({ kind }) => kind);
}

export const SUBRESOURCES: Record<string, Subresource> = {
  scale: { kinds: kindsWith("scale"), verbs: ["get", "patch", "update"], serve: serveScale },
  // Status is what the actors have seen, so a write of it is ignored.
  status: { kinds: kindsWith("status"), verbs: ["get", "patch", "update"], serve: serveGet },
  rollout: { kinds: ["Fleet"], verbs: ["create"], serve: serveRollout },
  why: { kinds: [...EXPLAINED_KINDS], verbs: ["get"], serve: serveWhy },
  history: { kinds: ["Fleet"], verbs: ["get"], serve: serveHistory },
  log: { kinds: ["GameServer"], verbs: ["get"], serve: serveLog },
  inspect: {
    kinds: ["Fleet", "GameServerSet", "GameServer", "Host", "Shard", "FleetAutoscaler", "AnalysisRun"],
    verbs: ["get"],
    serve: serveInspect,
  },
};
