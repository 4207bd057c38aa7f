import type { FleetData, Revision } from "../../protocol/records/index.js";
import { templateIdentity, type GameServerTemplate } from "../../protocol/resources/index.js";
import { fingerprintOf } from "../fingerprint.js";
import type { Env } from "../env.js";
import { isSame } from "../metadata.js";
import { stemOf } from "../names.js";
import { versionsFor } from "./config-versions.js";

/** The templates of a Fleet's history may take this much, so that its record fits in a batch. */
export const HISTORY_BYTES_MAX = 256 * 1024;

export function revisionOf({ revisions }: FleetData, set: string | undefined): Revision {
  const revision = revisions.find((candidate) => candidate.set === set);
  if (!revision) throw new Error(`the fleet has no revision for the set ${set}`);
  return revision;
}

export const currentOf = (data: FleetData): Revision => revisionOf(data, data.revisions.at(-1)?.set);
export const isCurrentActive = (data: FleetData): boolean => currentOf(data).set === data.active;
export const isCurrentStable = (data: FleetData): boolean => currentOf(data).set === data.stable;

export function isReferenced(data: FleetData, { set }: Revision): boolean {
  return set === data.active || set === data.stable || set === currentOf(data).set;
}

/** Where an undo goes by default: to the revision that was stable most recently, and never to an aborted one. */
export function previousOf({ revisions }: FleetData): Revision | undefined {
  const earlier = revisions.slice(0, -1).filter(({ aborted }) => !aborted);
  return earlier.toSorted((left, right) => (left.stableAs ?? 0) - (right.stableAs ?? 0)).at(-1);
}

export function withRevision(data: FleetData, set: string, change: Partial<Revision>): FleetData {
  return { ...data, revisions: data.revisions.map((each) => (each.set === set ? { ...each, ...change } : each)) };
}

export function hasTemplate(template: GameServerTemplate): (revision: Revision) => boolean {
  const identity = templateIdentity(template);
  const fingerprint = fingerprintOf(identity);
  // A stored fingerprint is only as good as what its release took a template to mean.
  return (kept) => (kept.template ? templateIdentity(kept.template) === identity : kept.fingerprint === fingerprint);
}

/** The kept revision that has `spec.template`, and the latest values of its ConfigMaps if those are part of it. */
export function findRevision(data: FleetData): Revision | undefined {
  const config = versionsFor(data, data.spec.template);
  return data.revisions
    .filter(hasTemplate(data.spec.template))
    .findLast((kept) => !config || isSame(kept.config ?? [], config));
}

export function newRevision(template: GameServerTemplate, earlier: Revision[], env: Env): Revision {
  const nameOfSet = (): string => stemOf(env.self.name) + env.newSuffix();
  let set = nameOfSet();
  while (earlier.some((revision) => revision.set === set)) set = nameOfSet();
  return {
    number: (earlier.at(-1)?.number ?? 0) + 1,
    set,
    uid: env.newUid(),
    createdAt: env.now,
    template,
    fingerprint: fingerprintOf(templateIdentity(template)),
    bytes: new TextEncoder().encode(JSON.stringify(template)).length,
    planned: true,
  };
}

/** Makes `spec.template` the current revision: a kept set under the next number, or a new one. */
export function makeTemplateCurrent(data: FleetData, kept: Revision | undefined, env: Env): FleetData {
  const { template } = data.spec;
  const isUnused = kept !== undefined && !kept.counts?.servers && !isReferenced(data, kept);
  const previewOnly = isUnused || kept?.previewOnly;
  const current: Revision = kept
    ? { ...kept, number: currentOf(data).number + 1, template, planned: true, scaleDownAt: undefined, previewOnly }
    : { ...newRevision(template, data.revisions, env), previewOnly: true, config: versionsFor(data, template) };
  const { revisions } = data.attempt.abort ? withRevision(data, currentOf(data).set, { aborted: true }) : data;
  return { ...data, revisions: [...revisions.filter(({ set }) => set !== current.set), current] };
}

/** Drops the oldest templates that no longer fit. Their sets and matches are not touched. */
export function fitHistory(data: FleetData): FleetData {
  let bytes = data.revisions.reduce((total, revision) => total + (revision.template ? revision.bytes : 0), 0);
  const revisions = data.revisions.map((revision) => {
    if (bytes <= HISTORY_BYTES_MAX || !revision.template || isReferenced(data, revision)) return revision;
    bytes -= revision.bytes;
    return { ...revision, template: undefined };
  });
  return { ...data, revisions };
}

/** Whether a release of this kept revision skips its gates. */
export function isQuickReturn(data: FleetData, kept: Revision, now: number): boolean {
  if (kept.set === data.stable) return true;
  const { stableAs, scaleDownAt = 0 } = kept;
  if (stableAs === undefined) return false;
  const stableSince = data.revisions.filter((other) => other.set !== data.stable && (other.stableAs ?? 0) > stableAs);
  return now < scaleDownAt || stableSince.length < (data.spec.rollbackWindow?.revisions ?? 0);
}
