import { afterAll, beforeAll, expect, test } from "vitest";
import { defaultGameServerSpec } from "../../../protocol/resources/index.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { startBuilds } from "../../../services/gateway/builds/index.js";
import { startHostSecrets } from "../../../services/gateway/host-secrets.js";
import { ask } from "../../../services/lib/bus/index.js";
import { record, set, startJournalRig, type JournalRig } from "../../support/gateway.js";
import { specWith } from "../../support/lone-host.js";

let rig: JournalRig;
const DIGEST = "a".repeat(64);

beforeAll(async () => {
  rig = await startJournalRig();
  const envFrom = [
    { secretRef: { name: "keys" } },
    { secretRef: { name: "absent" } },
    { configMapRef: { name: "rules" } },
  ];
  const spec = defaultGameServerSpec(specWith({ envFrom }, {}, { artifact: { sha256: DIGEST } }));
  const withBuild = set("build");
  withBuild.data.spec.template.spec.artifact = { url: "https://builds.example/a.tgz", sha256: DIGEST };
  await rig.append([
    record(
      "GameServer",
      "game",
      { spec, host: "a.eu", attempt: 1, lastStep: 0, allocations: 0, since: 0 },
      { state: "Creating", pool: "" },
    ),
    record(
      "GameServer",
      "stray",
      { spec, adopted: true, host: "a.eu", attempt: 1, lastStep: 0, allocations: 0, since: 0 },
      { state: "Allocated", pool: "" },
    ),
    ...["keys", "rules"].map((name) => record("Secret", name, { spec: { data: { token: "c2VjcmV0" } } })),
    record("ConfigMap", "rules", { spec: { data: { map: "é" }, binaryData: { blob: "AAE=" } } }),
    withBuild,
  ]);
  const { context } = await rig.addGateway();
  startHostSecrets(context);
  startBuilds(context);
  await context.nats.flush();
});
afterAll(() => rig.stop());

const request = (host: string, kind: string, name: string, uid = "uid-game", server = "game") =>
  ask(
    rig.nats,
    subjects.fromHost(host, hostTopics.secrets),
    { server: { namespace: "default", name: server, uid }, kind, name },
    "gateway",
  );

test("a host gets what its own server names", async () => {
  expect(await request("a.eu", "Secret", "keys")).toEqual({ data: { token: "c2VjcmV0" } });
  expect(await request("a.eu", "ConfigMap", "rules")).toEqual({ data: { map: "w6k=", blob: "AAE=" } });
  expect(await request("a.eu", "Secret", "absent")).toEqual({});
});

test.each([
  ["another host", ["b.eu", "Secret", "keys"], "Forbidden"],
  ["a Secret that the server does not name", ["a.eu", "Secret", "rules"], "Forbidden"],
  ["an earlier server of that name", ["a.eu", "Secret", "keys", "uid-old"], "Forbidden"],
  [
    "an adopted server, whose spec the host itself stated",
    ["a.eu", "Secret", "keys", "uid-stray", "stray"],
    "Forbidden",
  ],
  ["another kind", ["a.eu", "Credential", "keys"], "Invalid"],
] as [string, Parameters<typeof request>, string][])("nothing is given for %s", async (_what, words, code) => {
  expect(await request(...words)).toEqual({ error: { code, message: expect.any(String) } });
});

test("a host is told which builds are still wanted", async () => {
  expect(await ask(rig.nats, subjects.fromHost("b.eu", hostTopics.artifacts), {}, "gateway")).toEqual({
    digests: [DIGEST],
  });
});

test("only the host of a server that names a pushed build may ask where that is", async () => {
  const address = (host: string, name: string) =>
    ask(
      rig.nats,
      subjects.fromHost(host, hostTopics.builds),
      { server: { namespace: "default", name, uid: `uid-${name}` } },
      "gateway",
    );
  // This gateway has no store.
  expect(await address("a.eu", "game")).toEqual({});
  for (const refused of [await address("b.eu", "game"), await address("a.eu", "stray")])
    expect(refused).toMatchObject({ error: { code: "Forbidden" } });
});
