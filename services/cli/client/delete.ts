import { StadionError } from "../../../protocol/errors.js";
import { formatDuration } from "../../../protocol/resources/durations.js";
import type { Fleet, GameServer, Host, HostPool, ResourceKind } from "../../../protocol/resources/index.js";
import { FLEET_LABEL, GAME_SERVER_SET_LABEL } from "../../../protocol/resources/labels.js";
import { counted } from "../../../protocol/words.js";
import { connect, hasStatus, type Api, type ApiList } from "../../lib/api-client/api.js";
import { nothingFound } from "./get.js";
import type { ClientOptions } from "./options.js";
import { printOutcome, type ApiObject } from "./output.js";
import { withProgress } from "./progress.js";
import { isHeld, listServers } from "./servers.js";
import { parseTargets, pathOf } from "./targets.js";
import { note } from "../../lib/terminal/terminal.js";
import { pollUntil } from "./watch.js";

/** A host counts as silent some seconds after its agent has stopped. */
const HOST_SILENCE_WAIT_MS = 15_000;

export interface DeleteOptions extends ClientOptions {
  filename?: string[];
  recursive?: boolean;
  selector?: string;
  all?: boolean;
  drain?: boolean;
  force?: boolean;
  ignoreNotFound?: boolean;
  wait: boolean;
  timeout?: number;
}

interface Deletion {
  kind: ResourceKind;
  path: string;
  object: ApiObject;
}

export async function deleteObjects(words: string[], options: DeleteOptions): Promise<void> {
  if (words.length > 0 === Boolean(options.filename)) {
    throw new StadionError("Invalid", 'say what to delete, in one way: KIND NAME, as in "fleet arena", or -f FILE');
  }
  const api = await connect(options);
  const { found, missing } = await findAll(api, words, options);
  // Checked before anything is deleted, so that a refused fleet does not lose the autoscaler that shares its file.
  if (!options.force) {
    refuseSelectedMatches(found, options);
    for (const deletion of found) await refuseIfPlaying(api, deletion, options);
  }
  const playing: Deletion[] = [];
  for (const deletion of found) {
    if (options.wait) await waitForSilence(api, deletion, options);
    if (await tryDelete(api, deletion, options)) continue;
    if (!drains(deletion, options)) {
      throw new StadionError(
        "NotApplicable",
        `a match has just begun in ${nameOf(deletion)}. ${remedyOf(deletion, options)}`,
      );
    }
    playing.push(deletion);
  }
  if (playing.length > 0) await deleteAfterMatches(api, playing, options);

  const remaining = options.wait ? await waitUntilGone(api, found, options) : found;
  if (!options.wait) for (const { object } of remaining) printOutcome(object, "is being deleted", options.output);
  else if (remaining.length > 0) {
    const what = `${nameOf(remaining[0]!)} is still being deleted after ${formatDuration(options.timeout ?? 0)}`;
    throw new StadionError("Unavailable", `${what}. That goes on; "stadion why ${nameOf(remaining[0]!)}" explains it`);
  }
  if (missing.length > 0 && !options.ignoreNotFound) throw new StadionError("NotFound", missing.join("; "));
}

async function findAll(
  api: Api,
  words: string[],
  options: DeleteOptions,
): Promise<{ found: Deletion[]; missing: string[] }> {
  const targets = options.filename
    ? await (await import("./manifests.js")).namedIn({ ...options, filename: options.filename }, api.namespace)
    : parseTargets(words).map((target) => ({ ...target, namespace: api.namespace }));
  const found: Deletion[] = [];
  const missing: string[] = [];
  for (const { kind, namespace, name } of targets) {
    if ((name === undefined) !== Boolean(options.selector || options.all)) {
      throw new StadionError("Invalid", `say which ${kind.plural} to delete, in one way: by name, with -l, or --all`);
    }
    try {
      const query = { labelSelector: options.selector };
      const reply = await api.get<ApiObject | ApiList<ApiObject>>(pathOf(kind, namespace, name), { query });
      const objects = "items" in reply ? reply.items : [reply];
      if (objects.length === 0) note(nothingFound(api, [kind]));
      found.push(...objects.map((object) => ({ kind, object, path: pathOf(kind, namespace, object.metadata.name) })));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      missing.push(error.message);
    }
  }
  // A fleet may still refuse, and a namespace takes all that is in it.
  const rank = ({ kind }: Deletion): number => Number(kind.kind === "Namespace") - Number(kind.kind === "Fleet");
  return { found: found.sort((a, b) => rank(a) - rank(b)), missing };
}

function nameOf({ kind, object }: Deletion): string {
  return `${kind.singular} ${object.metadata.name}`;
}

/** The servers that are deleted with an object. A server that is deleted by name needs no --force. */
async function serversOf(api: Api, { kind: { kind }, object }: Deletion): Promise<GameServer[]> {
  const { namespace, name } = object.metadata;
  if (kind === "Namespace") return listServers(api, name);
  if (kind !== "Fleet" && kind !== "GameServerSet") return [];
  const label = kind === "Fleet" ? FLEET_LABEL : GAME_SERVER_SET_LABEL;
  return listServers(api, namespace, { labelSelector: `${label}=${name}` });
}

async function refuseIfPlaying(api: Api, deletion: Deletion, options: DeleteOptions): Promise<void> {
  if (drains(deletion, options)) return;
  const held = (await serversOf(api, deletion)).filter(isHeld).length;
  if (held === 0) return;
  const remedy = remedyOf(deletion, options);
  const matches = counted(held, "match", "matches");
  throw new StadionError(
    "NotApplicable",
    `${nameOf(deletion)} has ${matches} in play, so nothing was deleted. ${remedy}`,
  );
}

function refuseSelectedMatches(found: Deletion[], options: DeleteOptions): void {
  const held = found.filter((each) => isSelected(each, options) && isHeld(each.object as GameServer));
  const [first] = held;
  if (!first || drains(first, options)) return;
  const what = `the selected servers have ${counted(held.length, "match", "matches")} in play`;
  throw new StadionError("NotApplicable", `${what}, so nothing was deleted. ${remedyOf(first, options)}`);
}

/** A server that -l or --all found. Whoever names a server, and does not ask to drain it, means to end it. */
function isSelected({ kind }: Deletion, { selector, all, drain }: DeleteOptions): boolean {
  return kind.kind === "GameServer" && Boolean(selector || all || drain);
}

function canDrain({ kind: { kind } }: Deletion, { wait }: DeleteOptions): boolean {
  return kind === "Fleet" || (kind === "GameServer" && wait);
}

function drains(deletion: Deletion, options: DeleteOptions): boolean {
  return Boolean(options.drain) && canDrain(deletion, options);
}

function remedyOf(deletion: Deletion, options: DeleteOptions): string {
  if (!canDrain(deletion, options)) return "Add --force to end them now";
  const whose = deletion.kind.kind === "Fleet" ? "its" : "their";
  return `Add --drain to let ${whose} matches finish first, or --force to end them now`;
}

/** Whoever deletes a drained host has most likely just stopped its agent. If not, the deletion is refused after this. */
async function waitForSilence(api: Api, deletion: Deletion, { timeout }: DeleteOptions): Promise<void> {
  if (deletion.kind.kind !== "Host") return;
  await withProgress((progress) =>
    pollUntil(
      async () => {
        const host = await api.find<Host>(deletion.path);
        if (!host?.spec.drain || host.status?.state !== "Ready") return true;
        progress.update(`Deleting ${nameOf(deletion)}: waiting for its agent to fall silent`);
        return false;
      },
      Math.min(timeout || Infinity, HOST_SILENCE_WAIT_MS),
    ),
  );
}

/** False if a match is in the way. Only the actor can tell without a race: one may have begun since the count above. */
async function tryDelete(api: Api, deletion: Deletion, options: DeleteOptions): Promise<boolean> {
  const { kind } = deletion.kind;
  const isMeantToEnd = options.force || (kind === "GameServer" && !isSelected(deletion, options));
  const matches = isMeantToEnd ? "end" : options.drain && kind === "Fleet" ? "drain" : "refuse";
  const body = { preconditions: { uid: deletion.object.metadata.uid } };
  try {
    await api.request("DELETE", deletion.path, { query: { matches }, body });
  } catch (error) {
    if (hasStatus(error, 404)) return true;
    const isRefused = matches === "refuse" && hasStatus(error, 409) && error.status.reason === "NotApplicable";
    if (!isRefused || kind === "Host") throw error;
    return false;
  }
  return true;
}

/** Nothing in the cluster remembers that a server is to go after its match, so the command waits for that. */
async function deleteAfterMatches(api: Api, servers: Deletion[], options: DeleteOptions): Promise<void> {
  const left = new Set(servers);
  await withProgress((progress) =>
    pollUntil(async () => {
      for (const server of left) if (await tryDelete(api, server, options)) left.delete(server);
      progress.update(`Deleting gameservers: waiting for ${counted(left.size, "match", "matches")} to finish`);
      return left.size === 0;
    }, options.timeout),
  );
  if (left.size === 0) return;
  const what = `${counted(left.size, "server", "servers")} still had a match after ${formatDuration(options.timeout ?? 0)}`;
  throw new StadionError("Unavailable", `${what}, and will not be deleted. Run this again, or add --force`);
}

/** Returns those that are still there when the time is up. */
function waitUntilGone(api: Api, all: Deletion[], options: DeleteOptions): Promise<Deletion[]> {
  const left = [...all];
  return withProgress(async (progress) => {
    await pollUntil(async () => {
      for (let next = left[0]; next; next = left[0]) {
        const live = await api.find<ApiObject>(next.path);
        if (live && live.metadata.uid === next.object.metadata.uid) {
          progress.update(`Deleting ${nameOf(next)}: ${waitOf(live, options)}`);
          return false;
        }
        printOutcome(next.object, "deleted", options.output);
        left.shift();
      }
      return true;
    }, options.timeout);
    return left;
  });
}

function waitOf(live: ApiObject, { drain }: DeleteOptions): string {
  if (live.kind === "GameServer") return "waiting for its process to exit";
  if (live.kind === "Host") return "waiting for every shard to forget it";
  if (live.kind === "HostPool") return (live as HostPool).status?.message ?? "";
  const { allocatedReplicas = 0, reservedReplicas = 0 } = (live as Fleet).status ?? {};
  const held = allocatedReplicas + reservedReplicas;
  if (drain && held > 0) return `waiting for ${counted(held, "match", "matches")} to finish`;
  return "waiting for its servers to stop";
}
