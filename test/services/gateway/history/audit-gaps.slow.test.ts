import { expect, onTestFinished, test } from "vitest";
import { ensureHistory, KEEP_DAYS } from "../../../../services/lib/history/index.js";
import { runStadion } from "../../../support/command.js";
import { startJournalRig } from "../../../support/gateway.js";
import { auditEntry, FIRST_START, historyWriter } from "../../../support/history.js";

test("stadion audit reads past its first page, and shows a gap once", async () => {
  const rig = await startJournalRig();
  onTestFinished(() => rig.stop());
  await ensureHistory(rig.nats, { replicas: 1, keepDays: KEEP_DAYS, bytes: 64 * 2 ** 20 });
  const { kubeconfig } = await rig.addGateway();
  const entries = Array.from({ length: 2100 }, (_none, index) => auditEntry(index));
  const gap = { dropped: 7, since: FIRST_START + 10_000, until: FIRST_START + 20_000 };
  await historyWriter(rig.nats, "audit")([...entries, { type: "gap", id: "gap", gap }]);
  const audit = (...flags: string[]) => runStadion(["audit", "--kubeconfig", kubeconfig, ...flags]);

  const [table, json] = await Promise.all([audit(), audit("-o", "json")]);
  expect(table.stdout.trim().split("\n")).toHaveLength(1 + entries.length);
  expect(table.stderr).toMatch(/^Warning: the audit log lacks 7 entries from between 2026-01-01T00:00:10[^\n]*\n$/);
  const { items, gaps } = JSON.parse(json.stdout);
  expect(items.map(({ summary }: any) => summary)).toEqual(entries.map((each) => each.audit.summary).toReversed());
  expect(gaps).toMatchObject([{ dropped: 7 }]);
});
