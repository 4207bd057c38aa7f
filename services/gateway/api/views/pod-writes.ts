/** Deleting or evicting a Pod ends its server's process. An eviction never ends a match, nor does a drain. */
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

/** The actor refuses for a match, since it may know of one that this gateway has yet to see. */
async function removeIfFree(call: Call, server: Server, options: DeleteOptions, refusal: ApiError): Promise<void> {
  await remove(call, server, { ...options, matches: "refuse" }).catch((error: unknown) => {
    throw error instanceof ApiError && error.reason === "NotApplicable" ? refusal : error;
  });
}

function hostSpecOf({ context }: Call, { data: { host } }: Server): RecordOf<"Host">["data"]["spec"] | undefined {
  return host === undefined ? undefined : context.model.get("Host", "", host)?.data.spec;
}

function keptByCordon({ name, data }: Server): ApiError {
  const remedy = "drain without --disable-eviction to wait for the match, or delete the GameServer to end it";
  const message = `Pod "${name}" is kept, since it holds a match and node ${data.host} is cordoned: ${remedy}`;
  return new ApiError(409, "NotApplicable", message);
}

export async function servePodDelete(call: Call): Promise<void> {
  const [server, options] = podToRemove(call);
  const pod = renderNow(call, server);
  const host = hostSpecOf(call, server);
  // A second delete would take the GameServer too, as it does for one that has failed.
  if (!isPodRemoval(server.data.reason?.code)) {
    const deletion: DeleteOptions = { ...options, cause: "PodDeleted" };
    // `kubectl drain --disable-eviction` cordons the node, and then sends plain deletes.
    if (host?.unschedulable || host?.drain) await removeIfFree(call, server, deletion, keptByCordon(server));
    else await remove(call, server, deletion);
  }
  if (isHeld(server.state)) addWarning(call.response, `deleting Pod "${call.name}" ends a match in progress`);
  sendJson(call.response, 200, pod);
}

/**
 * `kubectl drain` cordons a node and then evicts all its Pods at once. Taken one by one, that would leave fleets
 * empty, and matches open to new players. So an eviction from a cordoned host starts the host's own drain.
 */
async function drainsHost(call: Call, server: Server, dryRun?: boolean): Promise<boolean> {
  const [name, spec] = [server.data.host, hostSpecOf(call, server)];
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
  if (!isMoving && !isPodRemoval(server.data.reason?.code))
    await removeIfFree(call, server, { ...options, cause: "Evicted" }, holdsMatch(call.name));
  sendJson(call.response, 201, { kind: "Status", apiVersion: "v1", metadata: {}, status: "Success", code: 201 });
}
