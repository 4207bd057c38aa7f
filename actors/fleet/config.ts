/** `releaseOnConfigChange`: a Fleet reads its ConfigMaps, keeps their values, and releases a change. */
import type { RecordFound } from "../../protocol/messages/index.js";
import type { ConfigVersion, ConfigWatch, DocumentData, FleetData } from "../../protocol/records/index.js";
import { configMapsOf } from "../../protocol/resources/pod-sources.js";
import { put, remove, send, type Effects } from "../effects.js";
import type { Delivered, Env } from "../env.js";
import { digestOf, snapshotAddress, versionOf, versionsFor } from "./config-versions.js";
import { isClosing, isNeeded } from "./plan.js";
import { currentOf } from "./revisions.js";

/** A gateway says at once when a ConfigMap is written. This catches the word that was lost. */
const CHECK_EVERY_MS = 30_000;

/** The ConfigMaps of the revisions that may start servers. */
function namesInUse(data: FleetData): string[] {
  const templates = data.revisions.flatMap((revision) => (isNeeded(data, revision) && revision.template) || []);
  return [...new Set(templates.flatMap(({ spec }) => configMapsOf(spec.template.spec).map(({ name }) => name)))];
}

function digestsKept({ config, revisions }: FleetData): Set<string> {
  const versions = [...(config?.seen ?? []), ...revisions.flatMap((revision) => revision.config ?? [])];
  return new Set(versions.flatMap(({ digest }) => digest ?? []));
}

/** The first values that a revision sees become its own, and make no release. */
function fixOpenVersions(data: FleetData): FleetData {
  const revisions = data.revisions.map((each) =>
    each.template && isNeeded(data, each) ? { ...each, config: versionsFor(data, each.template, each.config) } : each,
  );
  return { ...data, revisions };
}

export function beginRound(data: FleetData, env: Env, asker?: ConfigWatch["asker"]): FleetData {
  const { seen = [], round = 0 } = data.config ?? {};
  const config = { seen, round: env.nextNumber(round), awaited: namesInUse(data), checkAt: env.now + CHECK_EVERY_MS };
  return { ...data, config: { ...config, asker } };
}

export function runsValuesOf(data: FleetData, name: string, configMap: DocumentData): boolean {
  return versionOf(currentOf(data).config, name)?.digest === digestOf(name, configMap);
}

/** Forgets that a ConfigMap differs from the current revision, so that the next round finds that as a change. */
export function forgetDifference(data: FleetData, name: string | undefined): FleetData {
  const released = name === undefined ? undefined : versionOf(currentOf(data).config, name);
  if (!data.config || !released) return data;
  const seen = data.config.seen.map((each) => (each.name === name ? released : each));
  return { ...data, config: { ...data.config, seen } };
}

export function reviewConfig(data: FleetData, env: Env): FleetData {
  if (!data.spec.releaseOnConfigChange || isClosing(data)) {
    if (!data.config) return data;
    return { ...data, config: undefined, revisions: data.revisions.map((each) => ({ ...each, config: undefined })) };
  }
  if (!data.config) return beginRound(data, env);
  const names = namesInUse(data);
  const seen = data.config.seen.filter(({ name }) => names.includes(name));
  const awaited = data.config.awaited.filter((name) => names.includes(name));
  const reviewed = fixOpenVersions({ ...data, config: { ...data.config, seen, awaited } });
  const hasNewName = names.some((name) => !versionOf(seen, name) && !awaited.includes(name));
  const isDue = names.length > 0 && awaited.length === 0 && env.now >= data.config.checkAt;
  return hasNewName || isDue ? beginRound(reviewed, env) : reviewed;
}

export function* askForConfig({ config }: FleetData, { self: { namespace } }: Env, before?: FleetData): Effects {
  if (!config || config.round === before?.config?.round) return;
  for (const name of config.awaited)
    yield send({ kind: "ConfigMap", namespace, name }, { type: "record.get", round: config.round });
}

export function isAwaitedConfig({ config }: FleetData, { address, round }: RecordFound): boolean {
  return config !== undefined && round === config.round && config.awaited.includes(address.name);
}

function versionIn({ address: { name }, record }: RecordFound): ConfigVersion {
  return record?.kind === "ConfigMap" ? { name, digest: digestOf(name, record.data) } : { name };
}

export function noteConfig(data: FleetData, found: RecordFound): FleetData {
  if (!data.config) return data;
  const version = versionIn(found);
  const { seen: known } = data.config;
  const seen = versionOf(known, version.name)
    ? known.map((each) => (each.name === version.name ? version : each))
    : [...known, version];
  const awaited = data.config.awaited.filter((name) => name !== version.name);
  return fixOpenVersions({ ...data, config: { ...data.config, seen, awaited } });
}

/**
 * Only a change is released, and not a difference: after an undo the ConfigMap still holds the bad values. Deleting a
 * required one is no change, since no server could start on that.
 */
export function changesConfig(data: FleetData, found: RecordFound): boolean {
  if (!isAwaitedConfig(data, found)) return false;
  const { name, digest } = versionIn(found);
  const before = versionOf(data.config?.seen, name);
  if (!before || before.digest === digest) return false;
  const noted = noteConfig(data, found);
  const latest = versionOf(versionsFor(noted, noted.spec.template), name);
  return latest !== undefined && latest.digest !== versionOf(currentOf(noted).config, name)?.digest;
}

export function* storeSnapshot(data: FleetData, found: Delivered<RecordFound>): Effects {
  const { digest } = versionIn(found);
  if (!digest || found.record?.kind !== "ConfigMap" || digestsKept(data).has(digest)) return;
  const { spec, changedAt } = found.record.data;
  yield put(snapshotAddress(found.env.self, digest), { spec, changedAt });
}

/** Removes the snapshots that the record needed in any of its `earlier` forms, and needs no more. */
export function* dropSnapshots(data: FleetData, earlier: FleetData[], { self }: Env): Effects {
  const kept = digestsKept(data);
  for (const digest of new Set(earlier.flatMap((each) => (each.config ? [...digestsKept(each)] : []))))
    if (!kept.has(digest)) yield remove(snapshotAddress(self, digest));
}
