import { expect, onTestFinished, test } from "vitest";
import { canListen } from "../../services/lib/system/index.js";
import { spawnCommand } from "../support/command.js";
import { startDev } from "../support/dev.js";
import { reservePortRange } from "../support/ports.js";
import { PUPPET, tellPuppet } from "../support/puppet.js";
import { until } from "../support/wait.js";

const sdkPortsAreFree = async () => (await canListen(9357)) && (await canListen(9358));

test("--attach serves a game that was started by hand, and then the next one", async () => {
  await until(sdkPortsAreFree, "no other test has the SDK's default ports");
  const { from: port, release } = await reservePortRange(1);
  const dev = await startDev({ args: ["--attach", "--attach-port", `${port}`] });
  onTestFinished(() => dev.stop().finally(release));

  async function playMatch(): Promise<string> {
    await until(
      async () => (await dev.servers({ fleet: "attached", state: "Scheduled" })).length === 1,
      "a server awaits its game",
    );
    const game = spawnCommand(PUPPET[0], PUPPET.slice(1), { env: { PORT: `${port}` } });
    onTestFinished(async () => void (await game.stop()));
    const match = await dev.allocate("attached", { waitSeconds: 50 });
    expect(match).toMatchObject({ state: "Allocated", ports: [{ port }] });
    await until(async () => (await tellPuppet(port)).state === "Allocated", "the game has heard of it");
    expect((await fetch("http://127.0.0.1:9358/shutdown", { method: "POST", body: "{}" })).status).toBe(200);
    await game.stop();
    return match.gameServerName;
  }
  expect(await playMatch()).not.toBe(await playMatch());
});
