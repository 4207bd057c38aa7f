import { readdirSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { LABELS } from "../../services/host/keeper/container/configs.js";
import { findEngine } from "../../services/host/keeper/index.js";
import { runStadion } from "../support/command.js";
import { fleetManifest, startDev } from "../support/dev.js";
import { gameStatus } from "../support/example-game.js";
import { temporaryFolder } from "../support/folder.js";
import { MOUNTED_GAME, ONE_ENGINE, onEngines } from "../support/use-engine.js";
import { until } from "../support/wait.js";

const isLinux = process.platform === "linux";

test.skipIf(!isLinux).each([["dev"], ["agent", "--public-address", "127.0.0.1"]])(
  "with no engine, `stadion %s` says so once and makes nothing (needs Linux)",
  async (...command) => {
    const folder = temporaryFolder();
    const socket = path.join(folder, "engine.sock");
    const args = [...command, "--runtime", "container", "--data", path.join(folder, "data")];
    const { code, stderr } = await runStadion(args, { env: { DOCKER_HOST: `unix://${socket}` } });
    expect(code).toBe(1);
    expect(stderr.trim().split("\n")).toEqual([expect.stringContaining(`no container engine answers at ${socket}`)]);
    expect(stderr).toContain("--runtime process");
    expect(readdirSync(folder)).toEqual([]);
  },
);

onEngines(() => {
  test("`stadion dev --runtime container` runs a match, and Ctrl-C leaves no container", async () => {
    const dev = await startDev({ runtime: "container", ports: 5 });
    onTestFinished(() => dev.stop());
    const { container, volumes } = MOUNTED_GAME;
    const template = { spec: { containers: [{ name: "game", ...container }], volumes } };
    await dev.apply(fleetManifest("arena", 1, { server: { template } }));
    const { gameServerName, ports } = await dev.allocate("arena", { waitSeconds: 55 });
    await until(async () => (await gameStatus(ports[0].port)).state === "Allocated", "the game hears of its match");
    expect((await dev.cli(["logs", gameServerName])).stdout).toContain("listening on UDP port");

    const { api } = await findEngine();
    const left = () =>
      api.listContainers({ all: true, filters: { label: [`${LABELS.server}=default/${gameServerName}`] } });
    expect(await left()).toHaveLength(2);
    await dev.interrupt();
    expect(await left()).toEqual([]);
  });
}, ONE_ENGINE);
