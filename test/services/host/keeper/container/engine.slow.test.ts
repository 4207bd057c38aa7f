/** What only a stand-in engine can be made to do: a private registry, a broken pull, an outage. */
import { existsSync, rmSync } from "node:fs";
import path from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { LABELS, RELAY } from "../../../../../services/host/keeper/container/configs.js";
import { findEngine, HostLayout, removeLeftovers } from "../../../../../services/host/keeper/index.js";
import { endProcess } from "../../../../../services/lib/system/index.js";
import { canMakeNamespaces } from "../../../../support/engine/sandbox.js";
import { temporaryFolder, writeProgram } from "../../../../support/folder.js";
import { specWith, startLoneHost, type LoneHost, type LoneServer } from "../../../../support/lone-host.js";
import { startNats, type TestNats } from "../../../../support/nats.js";
import { shell, useStandIn } from "../../../../support/use-engine.js";
import { until } from "../../../../support/wait.js";

const IDLE = "while :; do sleep 0.1; done";
let server: TestNats;

beforeAll(async () => void (server = await startNats()));
afterAll(() => server.stop());

describe.skipIf(!canMakeNamespaces())("on the stand-in engine (needs root, to make namespaces)", () => {
  const engine = useStandIn();
  let host: LoneHost;

  beforeAll(async () => {
    // Its sockets' paths are longer than the system allows.
    host = await startLoneHost(await server.connect(), { runtime: "container", dataDir: "deep/".repeat(25) });
  });
  afterAll(() => host.close());

  const start = (container: object, pod: object = {}) =>
    host.start(specWith(container, pod, { ports: [], health: { disabled: true } }));
  const logged = (game: LoneServer, text: string) =>
    until(async () => (await game.log()).includes(text), `it logs ${text}`);
  const partsOf = (game: LoneServer) =>
    [...engine().containers].filter(({ config }) => config.Labels[LABELS.folder]!.endsWith(game.uid));
  const partOf = (game: LoneServer, name: string) =>
    partsOf(game).find(({ config }) => config.Labels[LABELS.container] === name)!.sandbox!;
  const pullsOf = (image: string) => engine().pulls.filter((each) => each.image === image);

  test.each([
    ["one:1", undefined, 0],
    ["two:latest", undefined, 1],
    ["three:1", "Always", 1],
    ["four:latest", "IfNotPresent", 0],
  ])(
    "the image %s, which the host has, with the policy %s is pulled %i times",
    async (image, imagePullPolicy, count) => {
      engine().registry.set(image, { Cmd: ["echo", "new"] });
      engine().images.set(image, { Cmd: ["echo", "old"] });
      const game = start({ image, imagePullPolicy });
      await game.ended();
      expect(pullsOf(image)).toHaveLength(count);
      expect(await game.log()).toMatch(count ? /^new\n/ : /^old\n/);
    },
  );

  test.each([
    [{ image: "absent:1", imagePullPolicy: "Never" }, "lacks the image absent:1, and its imagePullPolicy is Never"],
    [{ image: "absent:1" }, "cannot pull absent:1 (pull access denied for absent:1): check the name, or add its login"],
    [{ image: "broken:1" }, "cannot pull broken:1 (unexpected EOF)"],
    [{ image: "stadion/example-game:1" }, "build it with `docker build"],
    [{ image: "../containers" }, `"../containers" is not an image's name`],
  ])("%j fails clearly, and leaves nothing", async (container, message) => {
    engine().registry.set("broken:1", { midway: () => Promise.reject(new Error("unexpected EOF")) });
    const game = start(container);
    expect((await game.ended()).fault).toEqual({ code: "StartFailed", message: expect.stringContaining(message) });
    expect(partsOf(game)).toEqual([]);
  });

  test("a securityContext goes to the engine, and runAsNonRoot stops an image that is root", async () => {
    const securityContext = {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
    };
    const pod = { securityContext: { runAsUser: 7, runAsGroup: 8, fsGroup: 9, runAsNonRoot: true } };
    const game = start({ ...shell(`echo up; ${IDLE}`), securityContext }, pod);
    await logged(game, "up");
    expect(partsOf(game).at(-1)!.config).toMatchObject({
      User: "7:8",
      HostConfig: { GroupAdd: ["9"], SecurityOpt: ["no-new-privileges"], CapDrop: ["ALL"], ReadonlyRootfs: true },
    });
    await game.stop(0);
    const asRoot = start({ ...shell("true"), securityContext: { runAsNonRoot: true } });
    expect((await asRoot.ended()).fault?.message).toContain('its image runs as the user "0"');
  });

  test("each login for the image's registry is tried, no other is shown to it, and no Secret is in a URL", async () => {
    const image = "example.com/arena:1";
    const secret = (registry: string, password: string) => ({
      ".dockerconfigjson": JSON.stringify({ auths: { [registry]: { username: "ci", password } } }),
    });
    engine().registry.set(image, { login: "ci:right", Cmd: ["sh", "-c", "echo $PORT $token"], Env: ["PORT=8080"] });
    host.sources
      .set("Secret/other", secret("example.org", "other"))
      .set("Secret/stale", secret("example.com", "stale"));
    host.sources.set("Secret/right", secret("example.com", "right")).set("Secret/keys", { token: "hunter22" });
    const imagePullSecrets = ["other", "missing", "stale", "right"].map((name) => ({ name }));
    const game = host.start(specWith({ image, envFrom: [{ secretRef: { name: "keys" } }] }, { imagePullSecrets }));

    expect((await game.ended()).note).toBe('the image pull Secret "missing" does not exist');
    expect(pullsOf(image).map(({ login }) => login)).toEqual(["ci:stale", "ci:right"]);
    expect(await game.log()).toMatch(/^8080 hunter22\n/);
    expect(engine().urls.join()).not.toMatch(/hunter22|right/);
  });

  test("a pull shows its progress, and does not hold up a stop", async () => {
    engine().registry.set("slow:1", { midway: () => new Promise(() => {}) });
    const game = start({ image: "slow:1" });
    await game.reported(({ note }) => note === "pulling slow:1: 3 MiB so far", "shows progress");
    expect((await game.stop()).fault).toBeUndefined();
  });

  test("a match outlives its engine and its keeper together, and a stop waits for the engine", async () => {
    engine().images.set("quits:1", { StopSignal: "SIGQUIT" });
    const script = `trap 'echo quit; exit' QUIT; trap 'echo away' USR1; echo up; ${IDLE}`;
    const game = start({ ...shell(script), image: "quits:1" }, { terminationGracePeriodSeconds: 600 });
    game.allocate();
    await logged(game, "up");

    await engine().goAway();
    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    partOf(game, "game").kill("SIGUSR1");
    // Only a keeper that has finished adopting answers for a new server.
    expect((await start(shell("true")).ended()).fault?.message).toContain("no container engine answers at");
    await engine().comeBack();
    await logged(game, "away");

    await engine().goAway();
    const stopped = game.stop();
    await start(shell("true")).ended();
    expect(game.reports.filter(({ phase, fault }) => fault || phase === "ended")).toEqual([]);
    await engine().comeBack();
    expect(await stopped).toMatchObject({ exit: { code: 0 } });
    expect(await game.log()).toMatch(/^up\naway\nquit\n\[stadion\]/);
  });

  test("a server whose network is taken away ends, and says why", async () => {
    const game = start(shell(`echo up; ${IDLE}`));
    await logged(game, "up");
    partOf(game, RELAY).kill("SIGKILL");
    expect(await game.ended()).toMatchObject({
      fault: { code: "Crashed" },
      note: "the container that held the server's network exited with code 137",
    });
  });

  test("a subPath is made if it is missing, and refused if it is a link out of its volume", async () => {
    const mount = (subPath?: string) => [{ name: "data", mountPath: "/mnt/data", subPath }];
    const initContainers = [
      { name: "make", ...shell("touch /mnt/data/file"), volumeMounts: mount("new/folder") },
      {
        name: "link",
        ...shell("ln -s /usr /mnt/data/out && test -e /mnt/data/new/folder/file"),
        volumeMounts: mount(),
      },
    ];
    const game = start(
      { ...shell("true"), volumeMounts: mount("out") },
      { initContainers, volumes: [{ name: "data", emptyDir: {} }] },
    );
    expect((await game.ended()).fault?.message).toBe(
      "cannot mount a volume at /mnt/data: a link in its path leads out of its volume",
    );
  });

  test("volumes that the keeper may not empty are emptied by a container", async () => {
    // Its keeper is root, but may write only where an ordinary user may.
    const folder = temporaryFolder();
    const limited = writeProgram(
      path.join(folder, "node"),
      `exec setpriv --bounding-set=-dac_override ${process.execPath} "$@"`,
    );
    const node = vi.spyOn(process, "execPath", "get").mockReturnValue(limited);
    const modest = await startLoneHost(await server.connect(), { runtime: "container" }).finally(() =>
      node.mockRestore(),
    );
    onTestFinished(() => modest.close());
    const container = {
      ...shell("mkdir /mnt/data/saves; touch /mnt/data/saves/one; chown -R 1234 /mnt/data/saves"),
      volumeMounts: [{ name: "data", mountPath: "/mnt/data" }],
    };
    const game = modest.start(specWith(container, { volumes: [{ name: "data", emptyDir: {} }] }, { ports: [] }));

    expect((await game.ended()).fault).toBeUndefined();
    expect(engine().urls.join()).toContain("_CLEANER_");
    expect(existsSync(new HostLayout(modest.dataDir).game(game.uid))).toBe(false);
    expect(partsOf(game)).toEqual([]);
  });

  test("leftovers are removed, but not a game that runs, even if its folder is lost", async () => {
    const layout = new HostLayout(host.dataDir);
    const game = start(shell(`echo up; ${IDLE}`));
    await logged(game, "up");
    const client = await findEngine();
    const leave = (name: string, hostFolder: string) =>
      client.api.createContainer({
        _query: { name },
        _body: {
          Image: shell("").image,
          Labels: { [LABELS.host]: hostFolder, [LABELS.folder]: path.join(hostFolder, "ended") },
          HostConfig: { NetworkMode: "none" },
        },
      } as object);
    await Promise.all([leave("ours", layout.games), leave("theirs", path.join(host.root, "other-host"))]);
    expect(existsSync(layout.game(game.uid))).toBe(true);
    rmSync(layout.game(game.uid), { recursive: true });

    await removeLeftovers(client, layout.games);
    const names = [...engine().containers].map(({ name }) => name.replace(/_[^_]*$/, ""));
    expect(names).toEqual([`stadion_default_${game.name}_RELAY`, `stadion_default_${game.name}_game`, "theirs"]);
    await game.stop(0);
  });
});
