import { expect, test } from "vitest";
import { planCredentials, type Backup } from "../../../../services/lib/backup/index.js";

function journal(era: number, sequence: number, roles: Record<string, string>): Backup {
  const records = Object.entries(roles).map(([name, role]) => ({
    kind: "Credential",
    namespace: "",
    name,
    data: { meta: { uid: `uid-${name}` }, spec: { spec: { role, tokenSha256: `hash-${name}` } } },
  }));
  return { era, sequence, records } as Backup;
}

const backup = journal(1, 10, { sound: "admin", leaked: "admin", rack: "host" });
const NOT_KNOWN = { revoked: [], unconfirmed: ["leaked", "sound"], unchecked: ["rack"] };

test.each([
  ["is lost", undefined, NOT_KNOWN],
  ["is a new cluster's", journal(2, 5, {}), NOT_KNOWN],
  ["ends before the backup", journal(1, 9, { sound: "admin", leaked: "admin" }), NOT_KNOWN],
  ["went on", journal(1, 20, { sound: "admin" }), { revoked: ["leaked", "rack"], unconfirmed: [], unchecked: [] }],
  [
    "was restored before",
    journal(2, 30, { sound: "admin" }),
    { revoked: [], unconfirmed: ["leaked", "rack"], unchecked: [] },
  ],
])("no user is let back in when the journal %s", (_name, current, outcome) => {
  const { credentials, ...plan } = planCredentials(backup, current);
  expect(plan).toEqual(outcome);
  expect(credentials).toHaveLength(3 - outcome.revoked.length);
});
