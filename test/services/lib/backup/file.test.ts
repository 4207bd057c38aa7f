import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BATCH_CHANGES_MAX, type StoredRecord } from "../../../../protocol/records/index.js";
import { decodeBackup, encodeBackup, type Backup } from "../../../../services/lib/backup/index.js";
import { configMapRecord } from "../../../support/records.js";

const backupOf = (records: StoredRecord[]): Backup => {
  return { release: "1.2.3", takenAt: 1000, shardCount: 4, era: 500, sequence: 77, records };
};
const fileOf = async (records: StoredRecord[]) => Buffer.concat(await encodeBackup(backupOf(records)));
const small = await fileOf([configMapRecord("one", "text", 4096)]);

test("any records come back as they were, versions too", async () => {
  const record = fc.tuple(fc.string({ unit: "grapheme" }), fc.string({ unit: "binary" }), fc.integer({ min: 1 }));
  await fc.assert(
    fc.asyncProperty(fc.array(record), async (parts) => {
      const records = parts.map(([name, text, version]) => configMapRecord(name, text, version * 2 ** 20));
      expect(decodeBackup(await fileOf(records), "file")).toEqual(backupOf(records));
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("more records than fit one batch come back in order", async () => {
  const records = Array.from({ length: BATCH_CHANGES_MAX + 5 }, (_, index) =>
    configMapRecord(`n${index}`, index > BATCH_CHANGES_MAX ? "x".repeat(400_000) : "", index + 1),
  );
  expect(decodeBackup(await fileOf(records), "file").records).toEqual(records);
});

test("a file cut anywhere is refused by name", () => {
  for (let length = 0; length < small.length; length++) {
    const problem = length < "stadion backup 1\n".length ? "is not a Stadion backup" : "is truncated";
    expect(() => decodeBackup(small.subarray(0, length), "monday")).toThrow(`monday ${problem}`);
  }
});

test("a file with any bit changed, or anything added, is refused by name", () => {
  for (let bit = 0; bit < 8 * small.length; bit++) {
    const changed = Buffer.from(small);
    changed[bit >> 3]! ^= 1 << (bit & 7);
    expect(() => decodeBackup(changed, "monday")).toThrow(/^monday is /);
  }
  expect(() => decodeBackup(Buffer.concat([small, Buffer.from("\n")]), "monday")).toThrow("monday is corrupt");
});

test.each([
  ["the file's", "stadion backup 1", "stadion backup 2", "backup format 2, and this one reads 1"],
  ["its records'", "format\x02", "format\x03", "its records are in a format above 2"],
])("a newer format, %s, is told from corruption", (_whose, present, newer, detail) => {
  const content = Buffer.from(small.toString("latin1", 0, small.length - 32).replace(present, newer), "latin1");
  const file = Buffer.concat([content, createHash("sha256").update(content).digest()]);
  expect(() => decodeBackup(file, "monday")).toThrow(`monday is from a newer release (${detail}): upgrade Stadion`);
});
