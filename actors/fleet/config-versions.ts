/** Which values of its ConfigMaps a revision has under `releaseOnConfigChange`, and where they are kept. */
import type { Address } from "../../protocol/addresses.js";
import type { ConfigVersion, DocumentData, FleetData, RecordOf } from "../../protocol/records/index.js";
import type { GameServerTemplate } from "../../protocol/resources/index.js";
import { configMapsOf, sourceValues, type SourceKind } from "../../protocol/resources/pod-sources.js";
import { fingerprintOf } from "../fingerprint.js";

export function digestOf(name: string, { spec }: DocumentData): string {
  return fingerprintOf(`${name}/${sourceValues(spec)}`);
}

export function snapshotAddress({ namespace, name }: Address, digest: string): Address<"ConfigSnapshot"> {
  return { kind: "ConfigSnapshot", namespace, name: `${name}/${digest}`, pool: name };
}

export function versionOf(versions: ConfigVersion[] | undefined, name: string): ConfigVersion | undefined {
  return versions?.find((each) => each.name === name);
}

/**
 * The versions in `fixed`, and the latest of the template's other ConfigMaps. A required one that does not exist is
 * left open, so that creating it mends the revision that waits for it.
 */
export function versionsFor(
  data: FleetData,
  template: GameServerTemplate,
  fixed?: ConfigVersion[],
): ConfigVersion[] | undefined {
  if (!data.spec.releaseOnConfigChange) return undefined;
  return configMapsOf(template.spec.template.spec).flatMap(({ name, optional }) => {
    const seen = versionOf(data.config?.seen, name);
    return versionOf(fixed, name) ?? (seen && (seen.digest || optional) ? seen : []);
  });
}

/** Where a new server of a set gets a source's values: from the object as it is, or from its revision. */
export type ValuesOrigin =
  | { from: "object" }
  | { from: "revision"; digest: string; snapshot: Address<"ConfigSnapshot"> }
  /** The revision was made without this optional ConfigMap. */
  | { from: "nowhere" }
  /** The Fleet has yet to read it. */
  | { from: "undecided" };

export function originOf(
  fleet: RecordOf<"Fleet"> | undefined,
  set: string | undefined,
  { kind, name }: { kind: SourceKind; name: string },
): ValuesOrigin {
  const revision = fleet?.data.config && fleet.data.revisions.find((each) => each.set === set);
  if (kind !== "ConfigMap" || !revision) return { from: "object" };
  const version = versionOf(revision.config, name);
  if (!version) return { from: "undecided" };
  const { digest } = version;
  return digest ? { from: "revision", digest, snapshot: snapshotAddress(fleet, digest) } : { from: "nowhere" };
}
