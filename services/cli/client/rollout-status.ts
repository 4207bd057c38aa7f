import { StadionError } from "../../../protocol/errors.js";
import { formatDuration } from "../../../protocol/resources/durations.js";
import type { Fleet, FleetAutoscaler } from "../../../protocol/resources/index.js";
import { counted } from "../../../protocol/words.js";
import type { ApiList } from "../../lib/api-client/api.js";
import { TimedOut } from "../exit-codes.js";
import type { ClientOptions } from "./options.js";
import { printObject } from "./output.js";
import { withProgress, type Progress } from "./progress.js";
import { revisionRows } from "./rollout-history.js";
import { openFleet, revisionsOf, type FleetAccess } from "./rollout.js";
import { formatTable, indent } from "../../lib/terminal/table.js";
import { kindOf, pathOf } from "./targets.js";
import { note, print, warn } from "../../lib/terminal/terminal.js";
import { pollUntil, watch } from "./watch.js";

export interface StatusOptions extends ClientOptions {
  revision?: number;
  watch: boolean;
  timeout?: number;
  untilPaused?: boolean;
}

/** One revision of one fleet, and the fleet as it was last seen. */
interface Following extends FleetAccess {
  revision: number;
  fleet: Fleet;
  untilPaused?: boolean;
  signal?: AbortSignal;
  /** What a Healthy fleet waits for before any server can show that the revision starts. */
  awaited?: string;
  say(line: string): void;
}

export async function status(words: string[], options: StatusOptions): Promise<void> {
  const access = await openFleet(words, options);
  const { api, name, path } = access;
  const { output, timeout, untilPaused } = options;
  const printsObject = output !== undefined && output !== "wide";
  const say = printsObject ? note : print;

  const first = await api.get<Fleet>(path);
  const revision = options.revision ?? currentOf(first);
  if (revision < 1 || revision > currentOf(first))
    throw new StadionError(
      "NotFound",
      `fleet ${name} has had no revision ${revision}: its latest is ${currentOf(first)}`,
    );
  const signal = timeout ? AbortSignal.timeout(timeout) : undefined;
  const following: Following = { ...access, revision, fleet: first, untilPaused, signal, say };
  if (revision === currentOf(first)) say(headlineOf(first));
  const isInTime = !options.watch || (await withProgress((progress) => follow(following, progress)));
  const { fleet } = following;
  if (printsObject) printObject(fleet, output);

  const seeWhy = `"stadion why fleet ${name}" gives the cause`;
  if (currentOf(fleet) !== revision) return judgeReplaced(following);
  if (phaseOf(fleet) === "Degraded") throw new StadionError("NotApplicable", `fleet ${name} is Degraded. ${seeWhy}`);
  if (!isInTime) {
    const state = (phaseOf(fleet) === "Healthy" && following.awaited) || phaseOf(fleet);
    throw new TimedOut(`fleet ${name} is still ${state} after ${formatDuration(timeout ?? 0)}. ${seeWhy}`);
  }
  if (options.watch && isEmpty(fleet))
    warn(`fleet ${name} has 0 replicas, so no server shows that revision ${revision} starts`);
}

const currentOf = ({ status }: Fleet): number => status?.currentRevision ?? 1;
const isEmpty = (fleet: Fleet): boolean => phaseOf(fleet) === "Healthy" && fleet.spec.replicas === 0;

function mayBeUntried({ fleet, revision }: Following): boolean {
  return currentOf(fleet) === revision && phaseOf(fleet) === "Healthy" && !fleet.status?.updatedReadyReplicas;
}

/** A revision has shipped if it still serves as the stable one, while the next waits at its gates. */
async function judgeReplaced(following: Following): Promise<void> {
  const { name, fleet, revision, say } = following;
  const kept = (await revisionsOf(following)).find((each) => each.revision === revision);
  // A first revision is stable from the start, even if none of its servers ever runs.
  if (kept?.stable && kept.role === "active" && kept.ready + kept.held > 0)
    return say(`Revision ${revision} has shipped, and revision ${currentOf(fleet)} follows it`);
  throw new StadionError(
    "NotApplicable",
    `revision ${revision} of fleet ${name} was replaced by revision ${currentOf(fleet)}. "stadion rollout history ${name}" lists them`,
  );
}

/** False if the time is up first. */
async function follow(following: Following, progress: Progress): Promise<boolean> {
  for (;;) {
    if (!hasEnded(following)) await watchRelease(following, progress);
    if (!hasEnded(following)) return false;
    if (!mayBeUntried(following)) return true;
    await pollUntil(async () => {
      if (following.signal?.aborted) return true;
      following.awaited = await awaitedBy(following);
      if (following.awaited) progress.update(following.awaited);
      return !following.awaited;
    });
    if (following.signal?.aborted) return false;
    if (mayBeUntried(following)) return true;
  }
}

/**
 * A fleet that wants no free server is Healthy, and that says nothing of the build. So it is without `replicas` until
 * its autoscaler has decided, and while matches of older revisions take up its whole size.
 */
async function awaitedBy(following: Following): Promise<string | undefined> {
  const { api, name, path, revision } = following;
  const [{ items }, revisions] = await Promise.all([
    api.get<ApiList<FleetAutoscaler>>(pathOf(kindOf("fleetautoscalers"), api.namespace)),
    revisionsOf(following),
  ]);
  see(following, await api.get<Fleet>(path));
  if (!mayBeUntried(following)) return undefined;
  if (!isEmpty(following.fleet)) {
    const isProven = revisions.some((each) => each.revision === revision && each.proven);
    return isProven ? undefined : `waiting for a match to end, so that a server can try revision ${revision}`;
  }
  const undecided = items.find(
    ({ spec, status }) => spec.fleetName === name && (!status?.ableToScale || status.desiredReplicas > 0),
  );
  return undecided && `waiting for FleetAutoscaler ${undecided.metadata.name} to size the fleet`;
}

async function watchRelease(following: Following, progress: Progress): Promise<void> {
  const { api, name, signal, fleet } = following;
  const request = { signal, query: { fieldSelector: `metadata.name=${name}` } };
  const path = pathOf(kindOf("fleets"), api.namespace);
  progress.update(countsOf(fleet));
  progress.refreshDetails(async () => indent(formatTable(revisionRows(await revisionsOf(following)))).split("\n"));
  for await (const { type, object } of watch<Fleet>(api, path, request, fleet.metadata.resourceVersion)) {
    see(following, type === "DELETED" ? undefined : object);
    if (hasEnded(following)) break;
    progress.update(countsOf(object));
  }
}

function see(following: Following, fleet: Fleet | undefined): void {
  const { name, revision, fleet: before, say } = following;
  if (!fleet || fleet.metadata.uid !== before.metadata.uid)
    throw new StadionError("NotFound", `fleet ${name} was deleted`);
  if (currentOf(fleet) === revision && headlineOf(fleet) !== headlineOf(before)) say(headlineOf(fleet));
  following.fleet = fleet;
}

/** A status that is older than the spec says nothing about the release that was just asked for. */
function phaseOf({ metadata, status }: Fleet): string {
  const isCurrent = (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
  return (isCurrent && !metadata.deletionTimestamp && status?.phase) || "Progressing";
}

function hasEnded({ fleet, revision, untilPaused }: Following): boolean {
  if (currentOf(fleet) !== revision) return true;
  const phase = phaseOf(fleet);
  return phase === "Healthy" || phase === "Degraded" || (phase === "Paused" && Boolean(untilPaused));
}

function headlineOf(fleet: Fleet): string {
  const phase = phaseOf(fleet);
  const { message, activeRevision, phase: reported } = fleet.status ?? {};
  if (fleet.metadata.deletionTimestamp) return `${phase}: the fleet is being deleted`;
  if (phase !== reported) return `${phase}: waiting for the change to be seen`;
  if (phase === "Healthy") return `${phase}: revision ${activeRevision} takes all new matches`;
  return message ? `${phase}: ${message}` : phase;
}

function countsOf({ metadata, spec, status }: Fleet): string {
  const { phase, currentRevision = 1, updatedReplicas = 0, updatedReadyReplicas = 0, canary } = status ?? {};
  const share = canary?.weight ? `, with ${canary.weight}% of new matches` : "";
  const counts = `revision ${currentRevision}: ${counted(updatedReplicas, "server")}, ${updatedReadyReplicas} Ready${share}`;
  if (phase !== "Paused") return counts;
  return `${counts}; "stadion rollout ${spec.paused ? "resume" : "promote"} ${metadata.name}" goes on`;
}
