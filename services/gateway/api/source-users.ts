/** When a Secret or a ConfigMap is written, this tells the fleets and sets that use it, and tells the writer of them. */
import { originOf, runsValuesOf } from "../../../actors/fleet/index.js";
import { isFailure } from "../../../protocol/errors.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { GameServerTemplate } from "../../../protocol/resources/index.js";
import {
  reachesGame,
  sourcesOfServer,
  sourceValues,
  type SourceReference,
} from "../../../protocol/resources/pod-sources.js";
import type { ResourceRecord } from "../../../protocol/views/resource.js";
import { counted } from "../../../protocol/words.js";
import { addWarning } from "../http/messages.js";
import { addressOf, flagOf, isDryRun, type Call } from "./call.js";
import { WARNINGS_MAX } from "./write.js";

type Source = RecordOf<"Secret"> | RecordOf<"ConfigMap">;

/** The write is stored already, so its answer waits no longer than this for a shard that is away. */
const ANSWER_MS = 5000;

const isSource = (record: ResourceRecord): record is Source => record.kind === "Secret" || record.kind === "ConfigMap";

function useIn({ spec }: GameServerTemplate, { kind, name }: Source): SourceReference | undefined {
  return sourcesOfServer(spec).find((each) => each.kind === kind && each.name === name);
}

function warn({ response }: Call, text: string): void {
  if ([response.getHeader("Warning")].flat().length < WARNINGS_MAX) addWarning(response, text);
}

/** The sets that want servers, and whose new ones read the object itself. */
function readersOf({ context: { model } }: Call, source: Source): RecordOf<"GameServerSet">[] {
  return [...model.list("GameServerSet", source.namespace)].filter(
    ({ name, pool = "", data: { spec, meta, routing } }) => {
      const isWanted = spec.replicas > 0 || routing?.role === "active";
      if (!isWanted || meta.deletedAt !== undefined || !useIn(spec.template, source)) return false;
      const fleet = model.get("Fleet", source.namespace, pool);
      const { from } = originOf(fleet, name, source);
      return fleet?.data.meta.deletedAt === undefined && (from === "object" || from === "undecided");
    },
  );
}

function releasersOf({ context: { model } }: Call, source: Source): RecordOf<"Fleet">[] {
  const fleets = source.kind === "ConfigMap" ? [...model.list("Fleet", source.namespace)] : [];
  return fleets.filter(({ data }) => data.config && useIn(data.spec.template, source));
}

/** Returns once each has begun its release, so that a `rollout status` after the write follows that one. */
async function tellReleasers(call: Call, source: Source, release?: string): Promise<void> {
  const isUnsigned = release !== undefined || call.verb === "delete" || call.verb === "deletecollection";
  const asker = isUnsigned ? { configMap: source.name, by: call.identity.name } : undefined;
  const tell = async (fleet: RecordOf<"Fleet">): Promise<void> => {
    const reply = await call.context.actors.ask(
      addressOf(fleet),
      { type: "fleet.checkConfig", release, asker },
      { timeoutMs: ANSWER_MS },
    );
    if (isFailure(reply) && reply.error.code !== "NotFound")
      warn(call, `Fleet "${fleet.name}" did not answer, so its release has not begun yet; it looks again every 30 s`);
  };
  await Promise.all(releasersOf(call, source).map(tell));
}

function warnOfReleases(call: Call, source: Source): void {
  for (const { name, data } of releasersOf(call, source)) {
    if (runsValuesOf(data, source.name, source.data)) continue;
    warn(
      call,
      `Fleet "${name}" would release these values of ConfigMap "${source.name}" by ${data.spec.strategy.type}`,
    );
  }
}

const ownerOf = ({ name, pool }: RecordOf<"GameServerSet">): string =>
  pool ? `Fleet "${pool}"` : `GameServerSet "${name}"`;

export async function afterSourceWritten(
  call: Call,
  before: ResourceRecord | undefined,
  after: ResourceRecord,
): Promise<void> {
  if (!isSource(after)) return;
  const isSame = before && isSource(before) && sourceValues(before.data.spec) === sourceValues(after.data.spec);
  const readers = isSame ? [] : readersOf(call, after);
  for (const set of readers) {
    const { readyReplicas } = set.data.status;
    if (readyReplicas === 0 || !reachesGame(set.data.spec.template.spec.template.spec, after)) continue;
    const remedy = set.pool ? `; stadion rollout restart ${set.pool} replaces free servers` : "";
    warn(
      call,
      `${ownerOf(set)} has ${counted(readyReplicas, "Ready server")} with the old values of ${after.kind} "${after.name}"${remedy}`,
    );
  }
  const release = flagOf(call.query, "release") ? after.name : undefined;
  if (isDryRun(call)) {
    if (flagOf(call.query, "explain") && (release || !isSame)) warnOfReleases(call, after);
    return;
  }
  // A set that does not hear of it tries the new values when its back-off ends.
  const retries = readers
    .filter(({ data }) => data.backOff)
    .map((set) => call.context.actors.ask(addressOf(set), { type: "set.configChanged" }, { timeoutMs: ANSWER_MS }));
  await Promise.all([tellReleasers(call, after, release), ...retries]);
}

export async function afterSourceDeleted(call: Call, record: ResourceRecord, dryRun = false): Promise<void> {
  if (!isSource(record)) return;
  const fate = (template: GameServerTemplate): string =>
    useIn(template, record)?.optional ? "will start" : "cannot start";
  const warnings = [
    ...readersOf(call, record).map((set) => `${ownerOf(set)}, whose new servers ${fate(set.data.spec.template)}`),
    ...releasersOf(call, record).map(
      ({ name, data }) => `Fleet "${name}", whose next release ${fate(data.spec.template)}`,
    ),
  ];
  for (const user of new Set(warnings)) warn(call, `${record.kind} "${record.name}" is in use by ${user} without it`);
  if (!dryRun) await tellReleasers(call, record);
}
