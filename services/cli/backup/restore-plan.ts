import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../../protocol/addresses.js";
import type { StoredRecord } from "../../../protocol/records/index.js";
import type { Backup, RestorePlan } from "../../lib/backup/index.js";
import { summaryOf } from "./summary.js";

const LISTED_MAX = 20;
/** What users write. Servers and hosts are adopted as they are found, and credentials are described apart. */
const WRITTEN_KINDS = [
  "Fleet",
  "FleetAutoscaler",
  "AnalysisTemplate",
  "GameServerAllocationPolicy",
  "HostPool",
  "Namespace",
  "Secret",
  "ConfigMap",
];

function listed(opening: string, names: string[], closing = ""): string[] {
  const more = names.length > LISTED_MAX ? `, and ${names.length - LISTED_MAX} more` : "";
  return names.length === 0 ? [] : [`${opening}: ${names.slice(0, LISTED_MAX).join(", ")}${more}.${closing}`];
}

function writtenIn({ records }: Backup): Map<string, StoredRecord> {
  return new Map(records.filter(({ kind }) => WRITTEN_KINDS.includes(kind)).map((each) => [keyOf(each), each]));
}

const specOf = ({ data }: StoredRecord): unknown => ("spec" in data ? data.spec : undefined);

function describeChanges(backup: Backup, current: Backup): string[] {
  const [restored, present] = [writtenIn(backup), writtenIn(current)];
  const namesIn = (
    records: Map<string, StoredRecord>,
    test: (key: string, record: StoredRecord) => boolean,
  ): string[] =>
    [...records]
      .filter(([key, record]) => test(key, record))
      .map(([, { kind, namespace, name }]) => `${kind} ${namespace ? `${namespace}/` : ""}${name}`)
      .sort();
  const differs = (key: string, record: StoredRecord): boolean => {
    const other = present.get(key);
    return other !== undefined && !isDeepStrictEqual(specOf(other), specOf(record));
  };
  return [
    ...listed(
      "Would be lost",
      namesIn(present, (key) => !restored.has(key)),
    ),
    ...listed("Would be set back", namesIn(restored, differs)),
    ...listed(
      "Would come back",
      namesIn(restored, (key) => !present.has(key)),
    ),
  ];
}

export function describeReplacement(backup: Backup, { replaced }: RestorePlan, mayReplace = false): string[] {
  if (!replaced) return ["NATS holds no journal, so nothing would be discarded."];
  const { contents, problem } = replaced;
  const holds = contents ? `with ${summaryOf(contents)}` : `which cannot be read (${problem})`;
  const fate = mayReplace ? "It would be discarded." : "A restore needs --replace, which discards it.";
  return [`NATS holds a journal, ${holds}. ${fate}`, ...(contents ? describeChanges(backup, contents) : [])];
}

export function describeCredentials({ revoked, unconfirmed, unchecked }: RestorePlan): string[] {
  return [
    ...listed("These credentials were revoked since the backup, and stay revoked", revoked),
    ...listed(
      "These credentials may have been revoked since the backup, and are off until an admin confirms them",
      unconfirmed,
      " With the first admin's kubeconfig, revoke those that should be, and run `stadion credential confirm NAME...` or `stadion credential confirm --all`.",
    ),
    ...listed(
      "Hosts' credentials stay on, so that their matches are adopted",
      unchecked,
      " Revoke again any that you revoked since the backup.",
    ),
  ];
}
