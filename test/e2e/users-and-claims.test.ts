import { spawnSync } from "node:child_process";
import { chownSync, copyFileSync, existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { findNatsServer } from "../../services/lib/nats-server/index.js";
import { CLI, runStadion } from "../support/command.js";
import { fleetManifest, startDev } from "../support/dev.js";
import { temporaryFolder } from "../support/folder.js";
import { PUPPET } from "../support/puppet.js";
import { sh } from "../support/use-hosts.js";
import { until } from "../support/wait.js";

const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const NOBODY = 65_534;
const SETPRIV = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"];
const IS_ROOT = process.getuid?.() === 0;
const through = IS_ROOT ? SETPRIV : [];
const canBeUnprivileged =
  !IS_ROOT || spawnSync("setpriv", [...SETPRIV.slice(1), process.execPath, CLI, "--version"]).status === 0;

function unprivilegedFolder(): string {
  const folder = temporaryFolder();
  if (IS_ROOT) chownSync(folder, NOBODY, NOBODY);
  return folder;
}

function fleetWith(name: string, container: object, volume: object, mount: object = {}): object {
  const volumeMounts = [{ name: "world", mountPath: "/world", ...mount }];
  const fleet = fleetManifest(name, 1, { container: { ...container, volumeMounts } });
  fleet.spec.template.spec.template.spec.volumes = [{ name: "world", ...volume }];
  return fleet;
}

describe.skipIf(!canBeUnprivileged)("as a user who is not root (root needs a checkout that nobody can read)", () => {
  test("an agent refuses the process runtime until it is told that games may share its user", async () => {
    const flags = ["agent", "--public-address", "127.0.0.1", "--data", unprivilegedFolder()];
    const refused = await runStadion(flags, { through });
    expect(refused.code).toBe(1);
    expect(refused.stderr).toMatch(/could read its credential.*--game-user/);
    const own = IS_ROOT ? "nobody" : String(process.getuid?.());
    for (const more of [
      ["--game-user", own],
      ["--runtime", "simulated"],
    ])
      expect((await runStadion([...flags, ...more], { through })).stderr).toContain("--join");
  });

  test("dev keeps a claim's world from server to server, refuses what needs root, and says what it cannot enforce", async () => {
    const [dir, tools] = [unprivilegedFolder(), unprivilegedFolder()];
    copyFileSync((await findNatsServer(() => {})).file, path.join(tools, "nats-server"));
    const dev = await startDev({
      dir,
      through,
      ports: 10,
      env: { STADION_NATS_SERVER: path.join(tools, "nats-server") },
    });
    onTestFinished(() => dev.stop());

    const game = {
      ...sh(`echo day >> /world/save; exec ${PUPPET.join(" ")}`),
      securityContext: { allowPrivilegeEscalation: false },
    };
    await dev.apply(fleetWith("saved", game, { persistentVolumeClaim: { claimName: "world" } }));
    await dev.apply(fleetWith("guarded", game, { hostPath: { path: tools } }, { readOnly: true }));
    await dev.apply(fleetWith("named", { ...game, securityContext: { runAsUser: 4321 } }, { emptyDir: {} }));
    const { gameServerName } = await dev.allocate("saved", { waitSeconds: 50 });
    await dev.api("DELETE", `/apis/agones.dev/v1/namespaces/default/gameservers/${gameServerName}`);
    const save = path.join(dir, "claims/default/world/save");
    await until(
      () => existsSync(save) && readFileSync(save, "utf8") === "day\nday\n",
      "the next server adds to the world",
    );

    await dev.untilCause(
      `${FLEETS}/guarded`,
      "FieldRefused",
      /readOnly: the host cannot give a game a mount namespace/,
    );
    await dev.untilCause(`${FLEETS}/named`, "FieldRefused", /runAsUser: .*run the agent as root/);

    // Only a user whom root has made is sure to have no cgroup of its own.
    if (!IS_ROOT) return;
    const resources = { limits: { cpu: "100m", memory: "200Mi" } };
    await dev.apply(fleetManifest("capped", 1, { container: { command: PUPPET, resources } }));
    const capped = await dev.allocate("capped", { waitSeconds: 50 });
    const [ofHost, ofFleet, top] = await Promise.all(
      [
        ["why", "host", capped.nodeName],
        ["why", "fleet", "capped"],
        ["top", "gs", "--fleet", "capped"],
      ].map((args) => dev.cli(args)),
    );
    expect(ofHost!.stdout).toMatch(/Its games have no cgroups: .*\. CPU limits and requests are not enforced/);
    expect(ofFleet!.stdout).toContain(`The CPU limit is not enforced for 1 server that started without cgroups`);
    expect(top!.stdout).toMatch(/ \d+m +100m +100m +- +[1-9]\d*Mi /);
    const hog = {
      // A shell turns into its last command, which would free the memory if that were the sleep.
      ...sh("head -c 50000000 /dev/zero | { kept=$(tr '\\0' a); sleep 600; echo ${#kept}; }"),
      resources: { limits: { memory: "20Mi" } },
    };
    await dev.apply(fleetManifest("grows", 1, { container: hog }));
    await dev.untilCause(`${FLEETS}/grows`, "OutOfMemory", /passed its memory limit/);
  });
});

test.each([
  ["world", "Give [NAMESPACE/]NAME=PATH"],
  ["a/b/c=/srv", "Give [NAMESPACE/]NAME=PATH"],
  ["..=/srv", "A claim's name"],
])("--claim %s is refused", async (claim, remedy) => {
  const flags = ["--public-address", "127.0.0.1", "--data", temporaryFolder(), "--claim", claim];
  expect((await runStadion(["agent", ...flags])).stderr).toContain(remedy);
});
