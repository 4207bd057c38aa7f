/**
 * Writes test/fixtures/format-N for the present format: `npx tsx test/support/make-fixture.ts`. Run it once, when the
 * format is raised. The folders of earlier formats stay as they are, since they stand for what users have stored.
 */
import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { FORMAT_VERSION } from "../../protocol/records/index.js";
import { DEFAULT_ALLOCATION_SPEC } from "../../protocol/resources/index.js";
import { encodeBackup } from "../../services/lib/backup/index.js";
import { packageRoot, packageVersion } from "../../services/lib/system/index.js";
import { fleet, World } from "./world.js";

const CENTURY_MS = 100 * 365 * 86_400_000;
const world = await World.start({ shards: 2, startsAt: Date.UTC(2026, 0, 1), settings: { rememberMs: CENTURY_MS } });
const [CORE, STADION] = ["v1", "stadion.dev/v1alpha1"];
const apply = (apiVersion: string, kind: string, name: string, rest: object) =>
  world.apply({ apiVersion, kind, metadata: { name }, ...rest });
const create = (kind: "Namespace" | "Credential", name: string, spec: object) =>
  world.ask({ kind, namespace: "", name }, { type: "api.create", writeId: name, uid: world.newUid(), meta: {}, spec });

await create("Namespace", "eu", {});
await create("Credential", "support", { spec: { role: "viewer", tokenSha256: "0".repeat(64) } });
await apply(CORE, "ConfigMap", "maps", { data: { rotation: "harbour" } });
await apply(CORE, "Secret", "keys", { stringData: { key: "not a secret" } });
const metric = { name: "up", interval: "1h", count: 9, successCondition: "result.failureRate == 0" };
await apply(STADION, "AnalysisTemplate", "stays-up", {
  spec: { metrics: [{ ...metric, provider: { fleetHealth: {} } }] },
});

const server = { counters: { players: { capacity: 8 } }, lists: { teams: { capacity: 2 } } };
await world.apply(fleet("arena", 2, { server }));
const policy = { type: "Buffer", buffer: { bufferSize: 1, maxReplicas: 5 } };
await world.untilCensus({ Ready: 2 });
await world.allocate("arena", {
  requestId: "match-1",
  metadata: { labels: { map: "harbour" } },
  counters: { players: { action: "Increment", amount: 3 } },
});
await apply("autoscaling.agones.dev/v1", "FleetAutoscaler", "arena", { spec: { fleetName: "arena", policy } });

const blueGreen = { prePromotionAnalysis: { templates: [{ templateName: "stays-up" }] } };
const spec = { strategy: { type: "BlueGreen", blueGreen } };
await world.apply(fleet("duel", 1, { spec }));
await world.untilCensus({ Ready: 1 }, "duel");
await world.apply(fleet("duel", 1, { spec, image: "game:2" }));
await world.until(() => world.all("AnalysisRun").length > 0, "an analysis");

const pod = { volumes: [{ name: "maps", configMap: { name: "maps" } }] };
await world.apply(fleet("empty", 0, { pod, spec: { releaseOnConfigChange: true } }));
await world.advance(2000);
const request = { spec: DEFAULT_ALLOCATION_SPEC, requestId: "match-2", waitSeconds: 60 };
void world.sendAllocate("empty", { requestId: "match-3", waitSeconds: 60 });
void world.send(
  { kind: "Ticket", namespace: "default", name: request.requestId },
  { type: "ticket.open", request, stops: [{ pool: "empty", selectors: [0] }] },
);
await world.advance(200);

const { shardCount, era, shards, records } = world.journal;
const batches = shards
  .flatMap((stored, shard) => stored.map(({ sequence, bytes }) => ({ sequence, shard, bytes })))
  .sort((left, right) => left.sequence - right.sequence);
const about = { release: packageVersion, takenAt: world.clock.now(), shardCount, era, sequence: batches.length };
const folder = path.join(packageRoot, `test/fixtures/format-${FORMAT_VERSION}`);
const write = (name: string, content: string | Buffer) =>
  writeFileSync(path.join(folder, name), content, { flag: "wx" });
mkdirSync(folder, { recursive: true });
write("journal.txt", batches.map(({ shard, bytes }) => `${shard} ${Buffer.from(bytes).toString("base64")}\n`).join(""));
write("cluster.backup", Buffer.concat(await encodeBackup({ ...about, records: [...records.values()] })));
