/** Deleting or evicting a Pod ends its server's process. An eviction never ends a match. */
import { isHeld, isOver } from "../../../../actors/game-server/states.js";
import type { RecordOf } from "../../../../protocol/records/index.js";
import { findKind, isJsonObject, type Host, type JsonObject } from "../../../../protocol/resources/index.js";
import { hasPod, isPodRemoval, POD_UID_PREFIX } from "../../../../protocol/views/pod.js";
import { refusalOf } from "../../access.js";
import { addWarning, sendJson } from "../../http/messages.js";
import { ApiError, badRequest } from "../../http/status.js";
import { objectIn } from "../body.js";
import { requireRecord, type Call } from "../call.js";
import { renderNow } from "../collection.js";
import { optionsOf, remove, type DeleteOptions } from "../delete.js";
import { conflict, notFound } from "../errors.js";
import { update } from "../write.js";

type Server = RecordOf<"GameServer">;

/** The server, and the options with the Pod's uid checked. */
function podToRemove(call: Call, sent?: JsonObject): [Server, DeleteOptions] {
  const [server, options] = [requireRecord(call) as Server, optionsOf(call, sent)];
  if (!hasPod(server)) throw notFound(call.kind, call.name);
  if (options.propagation === "Orphan")
    throw badRequest("a Pod's dependents cannot be orphaned: remove their ownerReferences first");
  const { uid: named, resourceVersion } = options.preconditions ?? {};
  const uid = POD_UID_PREFIX + server.data.meta.uid;
  if (named && named !== uid) throw conflict(call.kind, call.name, `the precondition failed: its uid is ${uid}`);
  return [server, { ...options, preconditions: { resourceVersion }, propagation: undefined }];
}

export async function servePodDelete(call: Call): Promise<void> {
  const [server, options] = podToRemove(call);
  const pod = renderNow(call, server);
  // A second delete would take the GameServer too, as it does for one that has failed.
  if (!isPodRemoval(server.data.reason?.code)) await remove(call, server, { ...options, cause: "PodDeleted" });
  if (isHeld(server.state)) addWarning(call.response, `deleting Pod "${call.name}" ends a match in progress`);
  sendJson(call.response, 200, pod);
}

/**
 * `kubectl drain` cordons a node and then evicts all its Pods at once. Taken one by one, that would leave fleets
 * empty, and matches open to new players. So an eviction from a cordoned host starts the host's own drain.
 */
async function drainsHost(call: Call, { data: { host: name } }: Server, dryRun?: boolean): Promise<boolean> {
  const spec = name === undefined ? undefined : call.context.model.get("Host", "", name)?.data.spec;
  if (name === undefined || !spec || spec.drain) return spec?.drain === true;
  if (!spec.unschedulable || refusalOf(call.identity, "patch", "Host", "") !== undefined) return false;
  const query = new URLSearchParams(dryRun ? { dryRun: "All" } : {});
  const { resource } = await update(
    { ...call, verb: "patch", kind: findKind("Host"), namespace: "", name, query },
    (live) => {
      const { spec: now } = live as Host;
      return { object: { ...live, spec: { ...now, drain: now.unschedulable } } };
    },
  );
  return (resource as Host).spec.drain === true;
}

/** What Kubernetes answers for a disruption budget, after which kubectl asks again. */
function holdsMatch(name: string): ApiError {
  const message = `Cannot evict pod: GameServer ${name} holds a match, which an eviction never ends`;
  return new ApiError(429, "TooManyRequests", message, { causes: [{ reason: "DisruptionBudget", message }] });
}

export async function serveEviction(call: Call): Promise<void> {
  const { deleteOptions } = objectIn(call);
  const [server, options] = podToRemove(call, isJsonObject(deleteOptions) ? deleteOptions : {});
  const isDraining = await drainsHost(call, server, options.dryRun);
  if (isHeld(server.state)) throw holdsMatch(call.name);
  // Its set ends it once the replacement is Ready.
  const isMoving = isDraining && server.data.set !== undefined && !isOver(server.state);
  if (!isMoving && !isPodRemoval(server.data.reason?.code)) {
    await remove(call, server, { ...options, matches: "refuse", cause: "Evicted" }).catch((error: unknown) => {
      throw error instanceof ApiError && error.reason === "NotApplicable" ? holdsMatch(call.name) : error;
    });
  }
  sendJson(call.response, 201, { kind: "Status", apiVersion: "v1", metadata: {}, status: "Success", code: 201 });
}
