import path from "node:path";
import { expect, test } from "vitest";
import { auditPath } from "../../protocol/audit.js";
import { commandsOf, toYaml } from "../support/cli.js";
import { fleetManifest } from "../support/dev.js";
import { EXAMPLE_GAME } from "../support/example-game.js";
import { temporaryFolder } from "../support/folder.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev({ ports: 20 });
const { succeeds, fails } = commandsOf(dev);
const PASSWORD = "correct-horse-battery";
const tokens: Record<string, string> = {};

const itemsOf = async (line: string): Promise<any[]> => JSON.parse(await succeeds(`${line} -o json`)).items;
const brief = (items: any[]) => items.map(({ by, verb, kind, name }) => `${by} ${verb} ${kind}/${name}`).toReversed();
const readAs = (who: string, route = auditPath()) => dev.api("GET", route, { token: tokens[who] });
const apply = (...objects: object[]) => succeeds("apply -f -", { input: toYaml(...objects) });

function arena(image: string, cause: string) {
  const manifest = fleetManifest("arena", 1, { container: { image, command: EXAMPLE_GAME } });
  return { ...manifest, metadata: { name: "arena", annotations: { "kubernetes.io/change-cause": cause } } };
}

test("each act has one entry, with its credential and without the Secret, also after kill -9 of everything", async () => {
  for (const flags of ["ci --role deployer", "look --role viewer", "eu --role admin -n eu", "mm --role matchmaker"])
    tokens[flags.split(" ")[0]!] = (await succeeds(`credential create ${flags}`)).trim();
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { password: PASSWORD } };
  const elsewhere = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "maps", namespace: "eu" } };
  await apply(secret, elsewhere, arena("game:1", "first"));
  await apply(secret, arena("game:1", "first"));
  const fleet = "/apis/agones.dev/v1/namespaces/default/fleets/arena";
  await dev.api("PATCH", `${fleet}?dryRun=All`, { token: tokens.ci, body: arena("game:3", "never") });
  await dev.api("PATCH", fleet, { token: tokens.ci, body: arena("game:2", "new netcode") });
  await succeeds("rollout status arena");
  expect(await succeeds("rollout history arena")).toMatch(/^1 .* admin +first\n2 .* ci +new netcode\n$/m);

  const { gameServerName, matchName } = await dev.allocate("arena", { waitSeconds: 30 });
  expect(await succeeds(`exec ${gameServerName} -- echo ${PASSWORD} again`)).toContain("again");
  await succeeds(`end ${matchName}`);
  await dev.api("PATCH", `${fleet}/scale`, { token: tokens.ci, body: { spec: { replicas: 0 } } });
  await succeeds("rollout undo arena");
  await succeeds("cordon host-0");
  await dev.api("DELETE", "/api/v1/namespaces/default/secrets");
  await dev.kill();
  await dev.start();

  const items = await itemsOf("audit --since 1h");
  expect(brief(items).filter((line) => !line.includes("Credential/"))).toEqual([
    "admin create Secret/db",
    "admin create Fleet/arena",
    "ci patch Fleet/arena",
    `admin exec GameServer/${gameServerName}`,
    `admin end Match/${matchName}`,
    "ci scale Fleet/arena",
    "admin undo Fleet/arena",
    "admin cordon Host/host-0",
    "admin delete Secret/db",
  ]);
  expect(Object.keys(items[0])).toEqual(["at", "by", "kind", "name", "namespace", "summary", "verb"]);
  expect(items.find(({ verb }) => verb === "exec").summary).toBe("echo <hidden> again");
  expect(JSON.stringify(items)).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`));
  expect(await succeeds("audit fleet arena")).toMatch(
    /Z +ci +patch +default +Fleet\/arena +revision 2; image game:1 -> game:2/,
  );
  expect(brief(await itemsOf("audit credential ci"))).toEqual(["admin create Credential/ci"]);
  expect(brief(await itemsOf("audit -n eu"))).toEqual(["admin create ConfigMap/maps"]);
});

test("a credential reads only the entries about what it may read", async () => {
  const kindsFor = async (who: string) =>
    [...new Set((await readAs(who)).body.items.map(({ kind }: any) => kind))].sort();
  expect(await kindsFor("look")).toEqual(["ConfigMap", "Fleet", "GameServer", "Host", "Match"]);
  expect(await kindsFor("eu")).toEqual(["ConfigMap", "Host"]);
  expect((await readAs("ci", `${auditPath()}?kind=gs`)).body.items).toMatchObject([{ summary: "echo <hidden>" }]);
  expect((await readAs("eu", auditPath("default"))).status).toBe(403);
  expect((await readAs("mm")).status).toBe(403);
  expect((await dev.api("GET", auditPath(), { token: null })).status).toBe(401);
  expect((await dev.api("DELETE", auditPath())).status).toBe(405);
  await succeeds("credential revoke look");
  expect((await readAs("look")).status).toBe(401);
});

test("pages neither miss nor repeat an entry, and a bad filter is named", async () => {
  const paged: any[] = [];
  let next: string | undefined = "";
  while (next !== undefined) {
    const { body }: any = await dev.api("GET", `${auditPath()}?limit=4&continue=${next}`);
    paged.push(...body.items);
    next = body.metadata.continue;
  }
  expect(paged).toEqual(await itemsOf("audit -A"));
  expect(await itemsOf("audit -A --limit 2")).toEqual(paged.slice(0, 2));
  expect(await itemsOf(`audit -A --since ${paged[2].at}`)).toEqual(paged.slice(0, 3));
  expect(await fails("audit --since yesterday")).toContain('since is "yesterday"');
  expect(await fails("audit flet arena")).toContain("not a kind");
});

test("a backup and a restore are recorded, and a restore takes no entry away", async () => {
  const file = path.join(temporaryFolder(), "backup");
  await succeeds(`backup ${file}`);
  await succeeds("uncordon host-0");
  const before = await itemsOf("audit -A");
  await succeeds(`restore ${file} --replace`);
  const after = await until(async () => {
    const { items } = (await dev.api("GET", auditPath())).body;
    return items[0]?.verb === "restore" && items;
  }, "the restore is in the log");
  expect(after.slice(1)).toEqual(before);
  expect(brief(await itemsOf("audit cluster"))).toEqual([
    "admin backup Cluster/cluster",
    expect.stringMatching(/^local:.+@.+ restore Cluster\/cluster$/),
  ]);
});
