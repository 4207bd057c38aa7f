/** Debian's own Teeworlds and OpenArena servers, which know no SDK. Neither announces itself to a master server. */
import { chmodSync, copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../../services/lib/system/index.js";
import { findProcesses } from "../bench/processes.js";
import { commandsOf, useFolder } from "../support/cli.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const MATCHES = "/apis/stadion.dev/v1alpha1/namespaces/default/matches";
const QUAKE_ENGINE = "/usr/lib/ioquake3/ioq3ded";
/** Where .ci/install-tools unpacks the game's code, its maps and its bots: 69 MB of the 420 that it depends on. */
const UNPACKED = path.join(packageRoot, ".cache/tools/debian/usr");
const OPENARENA = [
  `lib/openarena-server/baseoa/qagame${process.arch === "x64" ? "x86_64" : "aarch64"}.so`,
  "share/games/openarena/baseoa/pak1-maps.pk3",
  "share/games/openarena/baseoa/pak6-misc.pk3",
].map((file) => path.join(UNPACKED, file));

const dev = useDev();
const folder = useFolder();
const { succeeds } = commandsOf(dev);
const endOf = (match: string) =>
  until(
    async () => {
      const { status } = (await dev.api("GET", `${MATCHES}/${match}`)).body;
      return status.endedAt && status;
    },
    `${match} has ended`,
    { everyMs: 200 },
  );

test.concurrent.skipIf(!existsSync("/usr/games/teeworlds-server"))(
  "the Teeworlds example is Ready, and a match that hangs is replaced (needs teeworlds-server)",
  async () => {
    await succeeds("apply -f deploy/examples/teeworlds.yaml");
    await dev.untilReady("teeworlds", 2);
    // The example's own health would take 20 s to give up.
    const { apiVersion, kind, spec } = (await dev.api("GET", "/apis/agones.dev/v1/namespaces/default/fleets/teeworlds"))
      .body;
    spec.template.spec.health = { initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 4 };
    spec.template.spec.template.spec.terminationGracePeriodSeconds = 0;
    await dev.apply({ apiVersion, kind, metadata: { name: "hasty" }, spec: { replicas: 1, template: spec.template } });
    const { matchName, ports } = await dev.allocate("hasty", { waitSeconds: 50 });
    const [pid] = findProcesses("teeworlds-server", `sv_port ${ports[0].port}`);
    process.kill(pid!, "SIGSTOP");
    expect(await endOf(matchName)).toMatchObject({
      outcome: "Unhealthy",
      message: "its probe failed 4 times in a row: it did not answer in 1 s",
    });
    await dev.untilReady("hasty", 1);
  },
);

test.concurrent.skipIf(![QUAKE_ENGINE, ...OPENARENA].every((file) => existsSync(file)))(
  "OpenArena hears of its match, shows its players, and is Finished once they have left (needs OpenArena)",
  async () => {
    const base = path.join(folder.dir, "baseoa");
    mkdirSync(base);
    chmodSync(folder.dir, 0o755);
    for (const file of OPENARENA) copyFileSync(file, path.join(base, path.basename(file)));
    writeFileSync(path.join(base, "default.cfg"), "// The engine needs this file.\n");
    const settings = {
      ...{ com_basegame: "baseoa", fs_basepath: folder.dir, vm_game: 0, sv_pure: 0, bot_enable: 1, sv_maxclients: 6 },
      // A server for the LAN sends no heartbeats. It reads console commands from the pipe.
      ...{ dedicated: 1, net_enabled: 1, net_ip: "127.0.0.1", net_port: "$(PORT)", com_pipefile: "console" },
    };
    const args = [
      ...Object.entries(settings).flatMap(([name, value]) => ["+set", name, String(value)]),
      "+map",
      "oa_dm1",
    ];
    const script = `sed -n 's/.*"orders":"\\([^"]*\\)".*/\\1/p' > .q3a/baseoa/console`;
    const server = {
      probe: { query: { type: "quake3" }, endWhenEmptySeconds: 3 },
      health: { periodSeconds: 1, failureThreshold: 30 },
      onAllocate: { command: ["sh", "-c", script] },
    };
    await dev.apply(fleetManifest("openarena", 1, { container: { command: [QUAKE_ENGINE], args }, server }));
    const [ready] = await dev.untilReady("openarena", 1);
    expect(ready!.status!.players).toEqual({ count: 0, capacity: 6, ids: [] });

    const ordering = (orders: string) => ({ metadata: { annotations: { orders } } });
    const grant = await dev.allocate("openarena", {
      ...ordering("addbot Sarge 1; addbot Grism 1"),
      waitLoadedSeconds: 50,
    });
    expect(grant.loaded).toBe(true);
    const count = async () =>
      (await dev.servers({ fleet: "openarena", state: "Allocated" }))[0]?.status?.players?.count;
    await until(async () => (await count()) === 2, "the server shows two players");

    const join = { ...ordering("kickbots"), selectors: [{ gameServerState: "Allocated" }], waitLoadedSeconds: 50 };
    expect((await dev.allocate("openarena", join)).loaded).toBe(true);
    expect(await endOf(grant.matchName)).toMatchObject({
      outcome: "Finished",
      message: "the match had no player for 3 s (probe.endWhenEmptySeconds)",
      allocations: 2,
    });
  },
);
