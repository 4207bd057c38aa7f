/** All that a Fleet wants of its pool, as a function of its record. */
import type { PlannedSet, SetRole, SetRouting, SizeRule, Sizing } from "../../protocol/messages/index.js";
import type { FleetData, PlanBody, Revision } from "../../protocol/records/index.js";
import { SCALE_DOWN_DEADLINE_ANNOTATION, type MetadataPatch } from "../../protocol/resources/index.js";
import { timestampOf } from "../../protocol/views/metadata.js";
import { currentOf, isCurrentActive, isReferenced, revisionOf } from "./revisions.js";
import { blueGreenOf, canaryOf, canarySize, currentStep, gatesOf, restartAllowanceOf } from "./strategy.js";

const NONE: SizeRule = { rule: "none" };
const FULL: SizeRule = { rule: "full" };

export const isClosing = ({ close }: FleetData): boolean => close === "end" || close === "drain";

/** Whether the stable set gives up free servers as the canary gains them. */
export function sharesPoolWithCanary(data: FleetData): boolean {
  return canaryOf(data)?.dynamicStableScale === true && !data.attempt.abort && !isCurrentActive(data);
}

export function sizeOf(data: FleetData, revision: Revision): SizeRule {
  if (isClosing(data)) return NONE;
  if (!gatesOf(data)) return replacementSize(data, revision);
  const current = currentOf(data);
  if (revision.set === data.active) return sharesPoolWithCanary(data) ? { rule: "rest", of: current.set } : FULL;
  if (revision.set === data.stable) return FULL;
  if (revision.set === current.set) return candidateSize(data);
  return revision.scaleDownAt === undefined ? NONE : FULL;
}

function replacementSize(data: FleetData, revision: Revision): SizeRule {
  const outgoing = data.revisions.filter((each) => each.outgoing);
  if (revision.set === data.active) {
    if (outgoing.length === 0) return FULL;
    return revision.proven ? { rule: "incoming" } : { rule: "incoming", atLeastOne: true };
  }
  if (!revision.outgoing) return NONE;
  const proven = outgoing.filter((each) => each.proven);
  const fallback = proven.find(({ set }) => set === data.stable) ?? proven.at(-1);
  return fallback?.set === revision.set ? { rule: "outgoing", fallback: true } : { rule: "outgoing" };
}

/** The current set of a BlueGreen or Canary fleet, before it is active. */
function candidateSize(data: FleetData): SizeRule {
  const { abort, checkpoint, fastTrack } = data.attempt;
  if (abort) return abort.size;
  if (currentStep(data)) return canarySize(data);
  const servers = checkpoint || fastTrack ? undefined : blueGreenOf(data)?.previewReplicaCount;
  return servers === undefined ? { rule: "full", atLeastOne: true } : { rule: "count", servers };
}

export function roleOf(data: FleetData, revision: Revision): SetRole {
  if (revision.set === data.active) return "active";
  if (revision.set === currentOf(data).set && gatesOf(data)) return data.attempt.weight ? "canary" : "preview";
  return revision.previewOnly ? "preview" : "retired";
}

function roleMetadata(data: FleetData, role: SetRole, isCurrent: boolean): MetadataPatch | undefined {
  if (role === "active") return blueGreenOf(data)?.activeMetadata ?? canaryOf(data)?.stableMetadata;
  if (role === "retired") return undefined;
  return blueGreenOf(data)?.previewMetadata ?? (isCurrent ? canaryOf(data)?.canaryMetadata : undefined);
}

function routingOf(data: FleetData, revision: Revision): SetRouting {
  const role = roleOf(data, revision);
  const isCurrent = revision.set === currentOf(data).set;
  const audience = role === "preview" ? "preview" : "ordinary";
  const offersReady = role === "preview" ? isCurrent : role !== "retired" || revision.outgoing === true;
  return {
    revision: revision.number,
    role,
    ready: offersReady && !isClosing(data) ? audience : "nobody",
    allocated: revision.closed && !isCurrent ? "nobody" : audience,
    metadata: roleMetadata(data, role, isCurrent),
  };
}

function plannedSet(data: FleetData, revision: Revision): PlannedSet {
  const deadline = revision.set === currentOf(data).set ? data.attempt.abort?.scaleDownAt : revision.scaleDownAt;
  return {
    name: revision.set,
    uid: revision.uid,
    annotations: deadline === undefined ? undefined : { [SCALE_DOWN_DEADLINE_ANNOTATION]: timestampOf(deadline) },
    routing: routingOf(data, revision),
    size: sizeOf(data, revision),
    retries: revision.retries,
  };
}

function sizingOf(data: FleetData, planned: Revision[]): Sizing {
  const { replicas, strategy, paused } = data.spec;
  const sizing: Sizing = { replicas };
  if (strategy.rollingUpdate && planned.some(({ outgoing }) => outgoing)) {
    sizing.rolling = { ...strategy.rollingUpdate, paused: paused === true };
  }
  if (strategy.type === "Recreate" && strategy.recreate?.strict) sizing.strict = true;
  // It stays after the restart is done, for held servers that return to Ready.
  if (data.restart?.restartBefore !== undefined) {
    const order = new Set([data.stable, currentOf(data).set, ...planned.map(({ set }) => set)]);
    sizing.restartBefore = data.restart.restartBefore;
    sizing.restart = { maxUnavailable: restartAllowanceOf(data), order: [...order] };
  }
  sizing.allocatedSeen = data.followers.find(({ allocatedSeen }) => allocatedSeen !== undefined)?.allocatedSeen;
  return sizing;
}

export function planOf(data: FleetData): PlanBody {
  const planned = data.revisions.filter((revision) => revision.planned);
  const active = revisionOf(data, data.active);
  const others = planned.filter((revision) => revision !== active);
  const inAllocationOrder = data.attempt.oldFirst ? [...others, active] : [active, ...others.toReversed()];
  const { scheduling, priorities, allocationOverflow } = data.spec;
  return {
    sets: inAllocationOrder.map((revision) => plannedSet(data, revision)),
    canaryWeight: data.attempt.weight || undefined,
    sizing: sizingOf(data, planned),
    scheduling,
    priorities,
    allocationOverflow,
    close: data.close,
    endedBy: data.endedBy,
  };
}

/** Whether a set has to exist, whatever it holds. */
export function isNeeded(data: FleetData, revision: Revision): boolean {
  return isReferenced(data, revision) || sizeOf(data, revision).rule !== "none";
}

/** The sets that the pool has yet to create. */
export function missingSets(data: FleetData): string[] {
  if (isClosing(data)) return [];
  return data.revisions.filter((each) => !each.counts && each.template && isNeeded(data, each)).map(({ set }) => set);
}
