/** A backup knows nothing of the revocations after it, and a restore must not undo them. */
import { specOfCredential, type RecordOf, type StoredRecord } from "../../../protocol/records/index.js";
import type { Backup } from "./file.js";

type Credential = RecordOf<"Credential">;

export interface CredentialPlan {
  /** All that the new journal gets. */
  credentials: Credential[];
  /** By name: those of the backup that are left out, and those that are off until an admin confirms them. */
  revoked: string[];
  unconfirmed: string[];
  /** Hosts' own, which are kept on without knowing whether they were revoked. */
  unchecked: string[];
}

const credentialsOf = (records: StoredRecord[]): Credential[] =>
  records.filter((record) => record.kind === "Credential");
const namesOf = (credentials: Credential[]): string[] => credentials.map(({ name }) => name).sort();
/** But for servers, which any cluster may have adopted with their uids. */
const uidsOf = ({ records }: Backup): string[] =>
  records.flatMap(({ kind, data }) => (kind !== "GameServer" && "meta" in data ? data.meta.uid : []));

function turnedOff(credential: Credential): Credential {
  const spec = { ...credential.data.spec, spec: { ...specOfCredential(credential), unconfirmed: true } };
  return { ...credential, data: { ...credential.data, spec } };
}

/**
 * `current` is what the journal that is being replaced holds, if it can be read. Its credentials are kept as they are.
 * One that only the backup has was revoked if that journal went on from the backup, and is in doubt otherwise.
 */
export function planCredentials(backup: Backup, current: Backup | undefined): CredentialPlan {
  // A journal that ends before its own backup has lost its last writes.
  const usable = current?.era === backup.era && current.sequence < backup.sequence ? undefined : current;
  const kept = credentialsOf(usable?.records ?? []);
  const names = new Set(namesOf(kept));
  const tokens = new Set(kept.map((each) => specOfCredential(each).tokenSha256));
  const missing = credentialsOf(backup.records).filter(
    (each) => !names.has(each.name) && !tokens.has(specOfCredential(each).tokenSha256),
  );
  const isSuccessor = usable?.era === backup.era;
  // After an earlier restore, a host's credential that is missing may well have been revoked.
  const known = new Set(usable ? uidsOf(usable) : []);
  const isSameCluster = uidsOf(backup).some((uid) => known.has(uid));
  // Without their credentials, agents could not report the matches that are to be adopted.
  const staysOn = (each: Credential): boolean => !isSameCluster && specOfCredential(each).role === "host";
  const inDoubt = isSuccessor ? [] : missing;
  const credentials = [...kept, ...inDoubt.map((each) => (staysOn(each) ? each : turnedOff(each)))];
  return {
    credentials,
    revoked: isSuccessor ? namesOf(missing) : [],
    unconfirmed: namesOf(credentials.filter((each) => specOfCredential(each).unconfirmed)),
    unchecked: namesOf(inDoubt.filter(staysOn)),
  };
}
