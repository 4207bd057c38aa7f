import { EXPLAINED_KINDS } from "../../../protocol/explanation.js";
import { RESOURCE_KINDS, type KindName, type Verb } from "../../../protocol/resources/index.js";
import { serveExec } from "../files/serve-exec.js";
import { serveFile } from "../files/serve-file.js";
import { serveEnd } from "../history/end.js";
import { serveWhy } from "../why/serve-why.js";
import type { Call } from "./call.js";
import { serveInspect } from "./inspect.js";
import { serveGet } from "./list.js";
import { serveLog } from "./log.js";
import { serveHistory, serveRollout } from "./rollout.js";
import { serveScale } from "./scale.js";
import { serveEviction } from "./views/pod-writes.js";
import type { ServedKind } from "./views/view.js";

export interface Subresource {
  kinds: KindName[];
  verbs: Verb[];
  /** The verb that a role needs, where it is not the request's own. */
  needs?: Verb;
  /** What it takes or gives, where that is not its kind. */
  type?: { group: string; version: string; kind: string };
  /** The record need not exist. */
  serve(call: Call): void | Promise<void>;
}

function kindsWith(subresource: "scale" | "status"): KindName[] {
  return RESOURCE_KINDS.filter(({ subresources }) => subresources.includes(subresource)).map(({ kind }) => kind);
}

const SUBRESOURCES: Record<string, Subresource> = {
  scale: {
    kinds: kindsWith("scale"),
    verbs: ["get", "patch", "update"],
    type: { group: "autoscaling", version: "v1", kind: "Scale" },
    serve: serveScale,
  },
  // Status is what the actors have seen, so a write of it is ignored.
  status: { kinds: kindsWith("status"), verbs: ["get", "patch", "update"], serve: serveGet },
  rollout: { kinds: ["Fleet"], verbs: ["create"], serve: serveRollout },
  end: { kinds: ["Match"], verbs: ["create"], serve: serveEnd },
  why: { kinds: [...EXPLAINED_KINDS], verbs: ["get"], serve: serveWhy },
  history: { kinds: ["Fleet"], verbs: ["get"], serve: serveHistory },
  log: { kinds: ["GameServer", "Match"], verbs: ["get"], serve: serveLog },
  file: { kinds: ["GameServer", "Match"], verbs: ["get"], serve: serveFile },
  exec: { kinds: ["GameServer"], verbs: ["create"], serve: serveExec },
  inspect: {
    kinds: ["Fleet", "GameServerSet", "GameServer", "Host", "HostPool", "Shard", "FleetAutoscaler", "AnalysisRun"],
    verbs: ["get"],
    serve: serveInspect,
  },
};

const POD_SUBRESOURCES: Record<string, Subresource> = {
  log: { kinds: ["GameServer"], verbs: ["get"], serve: serveLog },
  eviction: {
    kinds: ["GameServer"],
    verbs: ["create"],
    needs: "delete",
    type: { group: "policy", version: "v1", kind: "Eviction" },
    serve: serveEviction,
  },
};

export function subresourcesOf({ kind, view }: ServedKind): Record<string, Subresource> {
  const offered = Object.entries(view ? POD_SUBRESOURCES : SUBRESOURCES);
  return Object.fromEntries(offered.filter(([, { kinds }]) => kinds.includes(kind)));
}
