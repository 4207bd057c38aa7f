import { expect, test } from "vitest";
import { commandsOf, toYaml } from "../support/cli.js";
import { fleetManifest } from "../support/dev.js";
import { EXAMPLE_GAME } from "../support/example-game.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev();
const { succeeds } = commandsOf(dev);

const maps = (name: string, MAP: string) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { MAP },
});
function arena(name: string, spec: object = {}) {
  const command = ["sh", "-c", 'echo "map=$MAP"; [ "$MAP" != bad ] && exec "$@"', "sh", ...EXAMPLE_GAME];
  return fleetManifest(name, 1, { spec, container: { command, envFrom: [{ configMapRef: { name } }] } });
}
const apply = (...documents: object[]) => dev.cli(["apply", "-f", "-"], { input: toYaml(...documents) });
const read = async (kind: string) => (await dev.api("GET", `/apis/agones.dev/v1/namespaces/default/${kind}`)).body;

async function mapOfNextMatch(fleet: string): Promise<string | undefined> {
  const { gameServerName } = await dev.allocate(fleet, { waitSeconds: 50 });
  const map = /^map=(.*)$/m.exec(await succeeds(`logs ${gameServerName}`))?.[1];
  await dev.api("DELETE", `/apis/agones.dev/v1/namespaces/default/gameservers/${gameServerName}`);
  return map;
}

test("a change and a deletion are warned of, and a mended value is tried without a back-off", async () => {
  await apply(maps("plain", "harbour"), arena("plain"));
  await succeeds("rollout status plain");
  expect((await apply(maps("plain", "bad"))).stderr).toContain('Fleet "plain" has 1 Ready server with the old values');
  expect(await mapOfNextMatch("plain")).toBe("harbour");
  const set = async () => (await read("gameserversets")).items[0];
  await until(async () => (await set()).status.reason === "CrashBackOff", "it backs off");
  expect(await succeeds("why fleet plain")).toMatch(/ConfigMap plain changed .* fail with its new values/);

  await apply(maps("plain", "dunes"));
  expect(await succeeds(`inspect gss ${(await set()).metadata.name} --watch=false -o json`)).toContain(
    "set.configChanged",
  );
  expect(await mapOfNextMatch("plain")).toBe("dunes");
  expect((await dev.cli(["delete", "configmap", "plain"])).stderr).toContain(
    'in use by Fleet "plain", whose new servers cannot start',
  );
});

test("under releaseOnConfigChange games get their revision's values, also after an undo", async () => {
  const strategy = { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false } };
  const fleet = arena("gated", { releaseOnConfigChange: true, strategy });
  await apply(fleet, maps("gated", "harbour"));
  await succeeds("rollout status gated");
  await apply(fleet, maps("gated", "dunes"));
  expect((await read("fleets/gated")).status.currentRevision).toBe(2);
  expect([await mapOfNextMatch("gated"), await mapOfNextMatch("gated")]).toEqual(["harbour", "harbour"]);

  await succeeds("rollout promote gated --full");
  await succeeds("rollout status gated");
  expect(await mapOfNextMatch("gated")).toBe("dunes");
  await succeeds("rollout undo gated --now");
  expect([await mapOfNextMatch("gated"), await mapOfNextMatch("gated")]).toEqual(["harbour", "harbour"]);

  // A label asks for no values, but a CI job that runs again does.
  const labelled = await dev.api("PATCH", "/api/v1/namespaces/default/configmaps/gated", {
    body: { metadata: { labels: { team: "maps" } } },
  });
  const planned = await dev.cli(["apply", "--dry-run", "-f", "-"], { input: toYaml(maps("gated", "dunes")) });
  expect(planned.stderr).toContain('Fleet "gated" would release these values of ConfigMap "gated" by BlueGreen');
  expect([labelled.status, (await read("fleets/gated")).status.currentRevision]).toEqual([200, 3]);
  expect((await apply(fleet, maps("gated", "dunes"))).stderr).not.toContain("would release");
  expect((await read("fleets/gated")).status).toMatchObject({ currentRevision: 4, activeRevision: 3 });
});
