/** deploy/examples/drop-in, with real games and players who keep coming, through all that befalls it in production. */
import { chmodSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { seatParty } from "../../deploy/examples/drop-in/matchmaker.js";
import { createClient, type Allocated } from "../../services/client/index.js";
import { commandsOf, useFolder } from "../support/cli.js";
import { CLI, spawnCommand } from "../support/command.js";
import { gameStatus, tellGame } from "../support/example-game.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const EXAMPLE = "deploy/examples/drop-in";
const PARTIES_AT_ONCE = 4;
const ONE_SEAT_IN_A_NEW_MATCH = { waitSeconds: 30, counters: { seats: { action: "Increment", amount: 1 } } };

const dev = useDev({ hosts: 2, ports: 60 });
const folder = useFolder();
const { succeeds } = commandsOf(dev);

const revisionOf = (grant: Allocated) => Number(grant.metadata!.labels!["stadion.dev/revision"]);

/** Each arrival makes the oldest party leave. Any refusal, and any match that ends under its players, is a failure. */
async function startPlayers() {
  const stadion = createClient(await dev.connect());
  const playing: { grant: Allocated; size: number }[] = [];
  const seated: Allocated[] = [];
  let isOver = false;
  async function play(): Promise<void> {
    while (!isOver) {
      const size = 1 + (seated.length % 4);
      const grant = (await seatParty(stadion as any, { id: `party-${seated.length}`, size })) as Allocated;
      expect(grant).toMatchObject({ state: "Allocated" });
      // A game that has just started may not have read its watch yet.
      const name = await until(async () => (await gameStatus(grant.ports[0]!.port)).name, "the game knows its name");
      expect(name).toBe(grant.gameServerName);
      seated.push(grant);
      if (playing.push({ grant, size }) <= PARTIES_AT_ONCE) continue;
      const left = playing.shift()!;
      const leave = `LEAVE ${left.size}`;
      expect(await tellGame(left.grant.ports[0]!.port, leave, { once: true })).toBe(`ACK: ${leave}`);
    }
  }
  const played = play();
  const unlessFailed = <Value>(step: Promise<Value>) => Promise.race([step, played as Promise<never>]);
  return {
    playing,
    unlessFailed,
    /** The grants of parties that all came after this call. */
    async next(): Promise<Allocated[]> {
      const from = seated.length + 1;
      await unlessFailed(until(() => seated.length >= from + PARTIES_AT_ONCE, "more parties are seated"));
      return seated.slice(from);
    },
    stop: () => ((isOver = true), played),
  };
}

test("no player is refused through a release, a bad configuration, an emergency undo and a drain", async () => {
  const token = (await succeeds("credential create ci --role deployer")).trim();
  const kubeconfig = folder.write(
    "kubeconfig",
    readFileSync(dev.kubeconfig, "utf8").replace(/(token"?: *"?)[^"\n]+/, `$1${token}`),
  );
  chmodSync(folder.write("stadion", `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`), 0o755);
  function ship(edit = (manifest: string) => manifest) {
    const file = folder.write("fleet.yaml", edit(readFileSync(`${EXAMPLE}/fleet.yaml`, "utf8")));
    const env = { PATH: `${folder.dir}:${process.env.PATH}`, STADION_KUBECONFIG: kubeconfig };
    return spawnCommand(`${EXAMPLE}/release.sh`, [file], { env }).ended;
  }

  expect(await ship()).toMatchObject({ code: 0 });
  const players = await startPlayers();
  await players.next();

  const released = await players.unlessFailed(ship((manifest) => manifest.replace("harbour", "desert")));
  expect(released).toMatchObject({ code: 0, stdout: expect.stringContaining("the preview plays the map desert") });
  const fresh = await dev.allocate("drop-in", ONE_SEAT_IN_A_NEW_MATCH);
  expect([revisionOf(fresh), (await gameStatus(fresh.ports[0].port)).map]).toEqual([2, "desert"]);

  const mistyped = (manifest: string) => manifest.replace("harbour", "dessert").replace("Seconds: 60", "Seconds: 3");
  expect(await players.unlessFailed(ship(mistyped))).toMatchObject({ code: 1 });
  await dev.untilCause("/apis/agones.dev/v1/namespaces/default/fleets/drop-in", "GameExits");
  expect(await succeeds("why fleet drop-in")).toContain('there is no map "dessert"');
  expect((await players.next()).map(revisionOf)).not.toContain(3);
  const stillGood = await dev.allocate("drop-in", ONE_SEAT_IN_A_NEW_MATCH);
  expect((await gameStatus(stillGood.ports[0].port)).map).toBe("desert");

  await succeeds("rollout undo drop-in --now --to-revision 1");
  const afterUndo = await players.next();
  for (const grant of afterUndo) expect(revisionOf(grant)).not.toBe(2);
  expect((await gameStatus(players.playing.at(-1)!.grant.ports[0]!.port)).map).toBe("harbour");
  for (const { ports } of [fresh, stillGood]) {
    const isClosed = async () => (await gameStatus(ports[0].port)).labels["stadion.dev/closed"] === "true";
    await until(isClosed, "the game hears that its match is closed");
    await tellGame(ports[0].port, "LEAVE 1", { once: true });
  }

  const host = players.playing.at(-1)!.grant.nodeName;
  await players.unlessFailed(succeeds(`drain ${host} --wait --timeout 60s`));
  expect((await players.next()).map(({ nodeName }) => nodeName)).not.toContain(host);
  await players.stop();
}, 240_000);
