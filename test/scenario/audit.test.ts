import { expect, test } from "vitest";
import type { AuditRecord } from "../../protocol/records/index.js";
import { LAST_APPLIED_ANNOTATION } from "../../protocol/resources/index.js";
import { fleet, World, type WorldOptions } from "../support/world.js";
import { auditIn } from "../support/world/audit.js";

async function start(options: WorldOptions = {}) {
  const world = await World.start(options);
  const entries: AuditRecord[] = [];
  world.journal.listeners.push((batch) => entries.push(...auditIn(batch)));
  /** The entries since it was last called. */
  const lines = () => entries.splice(0).map((each) => `${each.by} ${each.verb} ${each.kind}: ${each.summary}`);
  const write = (record: any, message: object) =>
    world.ask(record, { writeId: world.newUid(), by: "ann", uid: record.data.meta.uid, ...message } as any);
  const update = (record: any, spec: object, more = {}) =>
    write(record, {
      type: "api.update",
      version: record.version,
      meta: { labels: record.data.meta.labels, annotations: record.data.meta.annotations },
      spec: { ...record.data.spec, ...spec },
      ...more,
    });
  return { world, lines, write, update, arena: () => world.get("Fleet", "arena")! };
}

test("a fleet's writes and verbs say what changed; dry runs, refusals, unchanged applies and allocations leave nothing", async () => {
  const { world, lines, write, update, arena } = await start();
  const spec = { strategy: { type: "Canary", canary: { steps: [{ setWeight: 50 }, { pause: {} }] } } };
  await world.apply(fleet("arena", 2, { spec }), "ci");
  await world.untilCensus({ Ready: 2 });
  await world.apply(fleet("arena", 2, { spec }), "ci");
  await update(arena(), { replicas: 9 }, { dryRun: true });
  await update(arena(), { replicas: 9 }, { version: 1 });
  await write(arena(), { type: "fleet.verb", verb: "promote" });
  await world.allocate("arena");
  expect(lines()).toEqual(["ci create Fleet: replicas 2; image game:1; type Canary"]);

  await world.apply(fleet("arena", 3, { spec, image: "game:2", labels: { mode: "ctf" } }), "ci");
  await world.until(() => arena().data.status.phase === "Paused", "the pause");
  await update(arena(), { replicas: 4 }, { via: "scale" });
  await update(arena(), { paused: true });
  await write(arena(), { type: "fleet.verb", verb: "abort" });
  await write(arena(), { type: "fleet.verb", verb: "undo", now: true });
  await write(arena(), { type: "api.delete", matches: "drain" });
  await write(arena(), { type: "api.delete", matches: "drain" });
  await write(arena(), { type: "api.delete" });
  expect(lines()).toEqual([
    "ci update Fleet: revision 2; replicas 2 -> 3; image game:1 -> game:2; added spec.template.metadata.labels.mode",
    "ann scale Fleet: replicas 3 -> 4",
    "ann pause Fleet: paused unset -> true",
    "ann abort Fleet: revision 2, at step 2 of 2",
    expect.stringMatching(
      /^ann undo Fleet: from revision 2 to 1, which is now revision 3; --now; image game:2 -> game:1/,
    ),
    expect.stringMatching(/^ann delete Fleet: lets 1 match finish; /),
    expect.stringMatching(/^ann delete Fleet: ends 1 match; /),
  ]);
});

test("a delete that spares matches is recorded only once the pool has let it happen", async () => {
  const { world, lines, write, arena } = await start();
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  const { gameServerName } = await world.allocate("arena");
  expect((await write(arena(), { type: "api.delete", matches: "refuse" })).error.code).toBe("NotApplicable");
  expect(lines()).toEqual([]);
  world.endMatch(gameServerName);
  await world.untilCensus({ Ready: 1 });
  await write(arena(), { type: "api.delete", matches: "refuse", by: "bob" });
  await world.until(() => !arena(), "the fleet to go");
  expect(lines()).toEqual([expect.stringMatching(/^bob delete Fleet: replicas 1/)]);
});

test("hosts and servers: cordon, drain, a written state and a delete", async () => {
  const { world, lines, write, update } = await start();
  await world.apply(fleet("arena", 2, { labels: { mode: "ctf" } }));
  await world.untilCensus({ Ready: 2 });
  const server = world.get("GameServer", (await world.allocate("arena")).gameServerName)!;
  const meta = { ...server.data.meta, labels: { mode: "ctf", note: "x" } };
  await update(server, {}, { meta, state: "Ready" });
  await write(server, { type: "api.delete", via: "deletecollection" });
  for (const spec of [{ unschedulable: true }, { drain: true }, { unschedulable: false, drain: false }])
    await update(world.get("Host", "host-0"), spec);
  expect(lines()).toEqual([
    expect.stringMatching(/^ann update GameServer: state Allocated -> Ready; .*added metadata.labels.note/),
    "ann delete GameServer: as part of a collection; image game:1; state Ready",
    "ann cordon Host: unschedulable unset -> true",
    "ann drain Host: drain unset -> true",
    "ann uncordon Host: unschedulable true -> false; drain true -> false",
  ]);
});

test("no value of a Secret, a variable, an argument, a header or a URL is in an entry", async () => {
  const { world, lines } = await start();
  for (const secret of ["hunter2", "hunter3"]) {
    const metadata = (name: string) => ({
      name,
      labels: { image: secret },
      annotations: { [LAST_APPLIED_ANNOTATION]: secret, "kubernetes.io/change-cause": secret },
    });
    const data = { role: btoa(secret), "spec.replicas": btoa(secret) };
    await world.apply({ apiVersion: "v1", kind: "Secret", metadata: metadata("db"), data }, "ann");
    const game = { name: "game", image: `ci:${secret}@example.com/game:1`, args: [secret] };
    const pod = { containers: [{ ...game, env: [{ name: "DB", value: secret }] }] };
    await world.apply({ ...fleet("arena", 0, { pod }), metadata: metadata("arena") }, "ann");
    const headers = [{ key: "Authorization", value: secret }];
    const web = { url: `https://a:${secret}@example.com`, method: "POST", headers, jsonBody: { [secret]: 1 } };
    const spec = { args: [{ name: "key", value: secret }], metrics: [{ name: "smoke", provider: { web } }] };
    await world.apply(
      { apiVersion: "stadion.dev/v1alpha1", kind: "AnalysisTemplate", metadata: metadata("a"), spec },
      "ann",
    );
  }
  const all = lines();
  expect(all.filter((line) => /hunter|aHVud/.test(line))).toEqual([]);
  expect(all).toHaveLength(6);
  expect(all[0]).toBe("ann create Secret: keys role, spec.replicas");
  expect(all[3]).toContain("changed data.role, data.spec.replicas");
  expect(all[4]).toContain("containers[game].env[DB]");
});

test("through a bad network and failovers, each change has one entry, in the batch that stores it", async () => {
  const { world, lines, update, arena } = await start({ supervisors: 2 });
  await world.apply(fleet("arena", 0));
  world.journal.listeners.push((batch) => {
    const stored: any = batch.changes.findLast(({ kind }) => kind === "Fleet");
    const isScaled = stored !== undefined && stored.data.spec.replicas !== arena().data.spec.replicas;
    expect(auditIn(batch).length).toBe(Number(isScaled));
  });
  world.network.faults = { drop: 0.2, repeat: 0.5, late: 0.3, lateMs: 1500 };
  for (let replicas = 1; replicas <= 6; replicas++) {
    world.clock.after(world.random() * 4, () => world.startSupervisor(`supervisor-${replicas % 2}`));
    await update(arena(), { replicas });
  }
  await world.advance(5000);
  expect(lines()).toEqual([1, 2, 3, 4, 5, 6].map((count) => `ann update Fleet: replicas ${count - 1} -> ${count}`));
});
