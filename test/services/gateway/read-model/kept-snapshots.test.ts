import { expect, test } from "vitest";
import { KeptSnapshots } from "../../../../services/gateway/read-model/kept-snapshots.js";
import { Table } from "../../../../services/gateway/read-model/table.js";

test("a snapshot goes once too much of it has been replaced, and not for one row that changes often", () => {
  const [table, snapshots] = [new Table<any>(8), new KeptSnapshots({ count: 16, bytes: 100_000 })];
  let version = 0;
  function put(name: string): void {
    const after = { namespace: "", name, version: ++version, text: "x".repeat(10_000) };
    table.change({ version, before: table.get("", name), after });
  }
  const names = [..."abcdefgh"];
  names.forEach(put);
  const snapshot = { version, rows: table.rows.clone(), sets: new Table<any>(8).rows };
  snapshots.keep("Thing", snapshot, [table]);

  for (let count = 0; count < 100; count++) put("a");
  expect(snapshots.find("Thing", snapshot.version)).toBe(snapshot);
  names.forEach(put);
  expect(snapshots.find("Thing", snapshot.version)).toBeUndefined();
  expect(table.onReplaced.size).toBe(0);
});
