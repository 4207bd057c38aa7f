/** What only containers have, on engines that the tests may stop, and a registry that they may break. */
import { randomUUID } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import path from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { LABELS, RELAY } from "../../../../../services/host/keeper/container/configs.js";
import { EngineContainer } from "../../../../../services/host/keeper/container/engine-container.js";
import { containersLabelled, removeContainer } from "../../../../../services/host/keeper/container/leftovers.js";
import { findEngine, HostLayout, removeLeftovers } from "../../../../../services/host/keeper/index.js";
import { endProcess } from "../../../../../services/lib/system/index.js";
import { blobOf, layerWith, type Blob } from "../../../../support/engine/images.js";
import { startRegistry, type Registry } from "../../../../support/engine/registry.js";
import { temporaryFolder, writeProgram } from "../../../../support/folder.js";
import { specWith, type LoneServer } from "../../../../support/lone-host.js";
import { NODE_IMAGE, ONE_ENGINE, onOwnEngines, shell } from "../../../../support/use-engine.js";
import { logged, NO_HEALTH, useHosts } from "../../../../support/use-hosts.js";
import { until } from "../../../../support/wait.js";

const IDLE = "while :; do sleep 0.1; done";
const hosts = useHosts();

onOwnEngines((engine, engineName) => {
  // Its sockets' paths are longer than the system allows.
  const host = hosts.shared({ runtime: "container", dataDir: "deep/".repeat(25) });
  const isTheOne = ONE_ENGINE.includes(engineName);
  let open: Registry;
  let closed: Registry;
  let layer: Blob;

  beforeAll(async () => {
    [open, closed, layer] = [await startRegistry(), await startRegistry("ci:right"), layerWith()];
  });
  afterAll(() => [open, closed].forEach((registry) => registry.stop()));

  const start = (container: object, pod: object = {}) =>
    host.start(specWith(container, pod, { ports: [], ...NO_HEALTH }));
  const partsOf = async ({ uid }: LoneServer, { dataDir } = host) =>
    containersLabelled(await findEngine(), LABELS.folder, new HostLayout(dataDir).game(uid));
  const partOf = async (game: LoneServer, name: string) =>
    engine().api.getContainer((await partsOf(game)).find(({ Labels }) => Labels[LABELS.container] === name)!.Id);
  const inRegistry = (image: string) => image.replace("OPEN", open.address).replace("CLOSED", closed.address);
  /** One that the engine does not have yet. */
  const newLayer = () => blobOf(Buffer.concat([layer.content, Buffer.alloc(512)]));

  if (isTheOne)
    test.concurrent(
      "the pull policy, or else the tag, decides whether an image that the host has is pulled",
      async () => {
        const images = [["one:1"], ["two:latest"], ["three:1", "Always"], ["four:latest", "IfNotPresent"]];
        const containers = images.map(([image = "", imagePullPolicy]) => {
          const name = image.split(":")[0]!;
          open.offers.set(name, { layer, config: { Cmd: ["echo", "new"] } });
          return { name, image: `${open.address}/${image}`, imagePullPolicy };
        });
        for (const { image } of containers) await engine().load(image, layer, { Cmd: ["echo", "old"] });
        // All are pulled before the first starts, and that one ends the server.
        await start(shell("true"), { initContainers: [{ name: "end", ...shell("exit 1") }, ...containers] }).ended();
        const held = containers.map(async ({ image }) => (await engine().api.getImage(image).inspect()).Config.Cmd[1]);
        expect(await Promise.all(held)).toEqual(["old", "new", "new", "old"]);
      },
    );

  test.concurrent.each([
    ["OPEN/absent:1", /manifest unknown\): check its name and its tag$/],
    ["OPEN/denied-429:1", /manifest unknown\): check its name and its tag$/],
    ["OPEN/popular:1", /toomanyrequests.*\): the registry limits how often this host may pull: add a login/],
    ["OPEN/down:1", /503.*\): the registry failed or broke off/],
    ["CLOSED/arena:1", /\): check the name, or add its login to imagePullSecrets$/],
    ["127.0.0.1:1/arena:1", /connection refused\): the engine cannot reach the registry/],
    ["stadion/example-game:1", /build it with `docker build/],
    ["../containers", /"..\/containers" is not an image's name/],
    ["never:1", /lacks the image never:1, and its imagePullPolicy is Never/],
  ])("%s fails with its remedy, and leaves nothing", async (image, message) => {
    open.offers.set("popular", { layer, refusal: [429, "TOOMANYREQUESTS", "You have reached your pull rate limit."] });
    open.offers.set("down", { layer, refusal: [503, "UNAVAILABLE", "service unavailable"] });
    const game = start({ image: inRegistry(image), imagePullPolicy: image === "never:1" ? "Never" : undefined });
    expect((await game.ended()).fault).toEqual({ code: "StartFailed", message: expect.stringMatching(message) });
    expect(await partsOf(game)).toEqual([]);
  });

  test.concurrent(
    "each login for the image's registry is tried, no other is shown, and no Secret is in a URL",
    async () => {
      const secret = (registry: string, password: string) => ({
        ".dockerconfigjson": JSON.stringify({ auths: { [registry]: { username: "ci", password } } }),
      });
      closed.offers.set("arena", { layer, config: { Cmd: ["sh", "-c", "echo $PORT $token"], Env: ["PORT=8080"] } });
      host.sources.set("Secret/other", secret("example.org", "other")).set("Secret/keys", { token: "hunter22" });
      for (const name of ["stale", "right"]) host.sources.set(`Secret/${name}`, secret(closed.address, name));
      const imagePullSecrets = ["other", "missing", "stale", "right"].map((name) => ({ name }));
      const container = { image: `${closed.address}/arena:2`, envFrom: [{ secretRef: { name: "keys" } }] };
      const game = host.start(specWith(container, { imagePullSecrets }, NO_HEALTH));

      expect((await game.ended()).note).toBe('the image pull Secret "missing" does not exist');
      expect([...closed.logins]).toEqual(["ci:stale", "ci:right"]);
      expect(await game.log()).toMatch(/^8080 hunter22\n/);
      // Podman logs the URL of each request.
      if (engineName === "Podman") expect(engine().log()).toContain("/containers/create?name=");
      expect(engine().log()).not.toContain("hunter22");
    },
  );

  test.concurrent("a securityContext and limits hold, a server shares /dev/shm, and a subPath is made", async () => {
    const securityContext = {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] },
    };
    const volumeMounts = [
      { name: "disk", mountPath: "/data", subPath: "new/folder" },
      { name: "memory", mountPath: "/fast" },
    ];
    const script = `exec 2>&1; id -u; id -G; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; touch /etc/new
      cat /dev/shm/map /sys/fs/cgroup/cpu/cpu.cfs_quota_us; stat -c %u:%g /data/save /fast/save; stat -fc %T /fast`;
    const game = start(
      { ...shell(script), securityContext, volumeMounts, resources: { limits: { cpu: "1500m" } } },
      {
        securityContext: { runAsUser: 7, runAsGroup: 8, fsGroup: 9, runAsNonRoot: true },
        initContainers: [
          { name: "first", ...shell("echo dust | tee /dev/shm/map /data/save /fast/save"), volumeMounts },
        ],
        volumes: [
          { name: "disk", emptyDir: {} },
          { name: "memory", emptyDir: { medium: "Memory" } },
        ],
      },
    );
    expect((await game.ended()).fault).toBeUndefined();
    expect((await game.log()).split("\n").slice(0, -2)).toEqual([
      ...["7", "8 9", "CapBnd:\t0000000000000400", "NoNewPrivs:\t1", "touch: /etc/new: Read-only file system"],
      ...["dust", "150000", "7:9", "7:9", "tmpfs"],
    ]);
  });

  if (isTheOne)
    test.concurrent("runAsNonRoot stops an image that is root", async () => {
      const game = start({ ...shell("true"), securityContext: { runAsNonRoot: true } });
      expect((await game.ended()).fault?.message).toContain('its image runs as the user "0"');
    });

  if (isTheOne)
    test.concurrent("a subPath that is a link out of its volume is refused", async () => {
      const mount = (subPath?: string) => [{ name: "data", mountPath: "/data", subPath }];
      const initContainers = [{ name: "link", ...shell("ln -s /usr /data/out"), volumeMounts: mount() }];
      const volumes = [{ name: "data", emptyDir: {} }];
      const game = start({ ...shell("true"), volumeMounts: mount("out") }, { initContainers, volumes });
      expect((await game.ended()).fault?.message).toBe(
        "cannot mount a volume at /data: a link in its path leads out of its volume",
      );
    });

  test.concurrent("no part of a mount's path is taken for a setting", async () => {
    const volumeMounts = [{ name: "data", mountPath: "/data,ro" }];
    const game = start({ ...shell("test -d /data,ro"), volumeMounts }, { volumes: [{ name: "data", emptyDir: {} }] });
    const refusal = expect.stringContaining('at "/data,ro": Podman takes no comma');
    expect((await game.ended()).fault?.message).toEqual(engineName === "Podman" ? refusal : undefined);
  });

  if (isTheOne)
    test.concurrent("a server whose network is taken away ends, and says why", async () => {
      const game = start(shell(`echo up; ${IDLE}`));
      await logged(game, "up");
      await (await partOf(game, RELAY)).kill();
      expect(await game.ended()).toMatchObject({
        fault: { code: "Crashed" },
        note: "the container that held the server's network exited with code 137",
      });
    });

  test("a match outlives its engine and its keeper together, a pull does not, and a stop waits for the engine", async () => {
    const image = `${open.address}/quits:1`;
    await engine().load(image, layer, { StopSignal: "SIGQUIT" });
    const flags = temporaryFolder();
    const script = `trap 'echo quit; exit' QUIT; echo up; until [ -e /flags/go ]; do sleep 0.1; done; echo away; ${IDLE}`;
    const game = start(
      { ...shell(script), image, volumeMounts: [{ name: "flags", mountPath: "/flags" }] },
      { terminationGracePeriodSeconds: 600, volumes: [{ name: "flags", hostPath: { path: flags } }] },
    );
    game.allocate();
    open.offers.set("slow", {
      layer: newLayer(),
      send(response, content) {
        let sent = 0;
        const trickle = setInterval(() => response.write(content.subarray(sent, (sent += 1000))), 100);
        response.on("close", () => clearInterval(trickle));
      },
    });
    const [unwanted, pulling] = [1, 2].map((tag) => start({ image: `${open.address}/slow:${tag}` })) as [
      LoneServer,
      LoneServer,
    ];
    const shows = ({ reports }: LoneServer) =>
      reports.some(({ note }) => /^pulling .*: \d MiB so far$/.test(note ?? ""));
    await until(() => [unwanted, pulling].some(shows), "a pull shows its progress");
    await pulling.reported(({ note }) => note?.startsWith("pulling "), "has begun to pull");
    expect((await unwanted.stop()).fault).toBeUndefined();
    await logged(game, "up");

    await engine().goAway();
    expect((await pulling.ended()).fault?.message).toMatch(/^cannot pull \S+ no container engine answers at/);
    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    writeProgram(path.join(flags, "go"), "");
    // Only a keeper that has finished adopting answers for a new server.
    expect((await start(shell("true")).ended()).fault?.message).toContain("no container engine answers at");
    const stopped = game.stop();
    await start(shell("true")).ended();
    expect(game.reports.filter(({ phase, fault }) => fault || phase === "ended")).toEqual([]);
    await engine().comeBack();
    expect(await stopped).toMatchObject({ exit: { code: 0 } });
    expect(await game.log()).toMatch(/^up\naway\nquit\n\[stadion\]/);
  });

  if (isTheOne)
    test("volumes that the keeper may not empty are emptied by a container", async () => {
      // Its keeper is root, but may write only where an ordinary user may.
      const limited = writeProgram(
        path.join(temporaryFolder(), "node"),
        `exec setpriv --bounding-set=-dac_override ${process.execPath} "$@"`,
      );
      const node = vi.spyOn(process, "execPath", "get").mockReturnValue(limited);
      onTestFinished(() => node.mockRestore());
      const modest = await hosts({ runtime: "container" });
      const container = {
        ...shell("mkdir /data/saves; touch /data/saves/one; chown -R 1234 /data/saves"),
        volumeMounts: [{ name: "data", mountPath: "/data" }],
      };
      const game = modest.start(specWith(container, { volumes: [{ name: "data", emptyDir: {} }] }, { ports: [] }));

      expect((await game.ended()).fault).toBeUndefined();
      expect(existsSync(new HostLayout(modest.dataDir).game(game.uid))).toBe(false);
      expect(await partsOf(game, modest)).toEqual([]);
    });

  test("a command that is given up before the engine has started its process does not run on", async () => {
    const game = start(shell(`echo up; ${IDLE}`));
    await logged(game, "up");
    const part = await partOf(game, "game");
    const log = { append() {}, bookmark: path.join(temporaryFolder(), "mark") };
    const container = new EngineContainer(await findEngine(), part.id, log);
    const run = (argv: string[], signal: AbortSignal) =>
      container.command({ id: randomUUID(), argv, signal, write: async () => {} });

    await expect(run(["sleep", "601"], AbortSignal.abort())).rejects.toThrow();
    const hasNoCommand = async () => {
      const commands = (await part.inspect()).ExecIDs ?? [];
      const found = await Promise.all(commands.map((id) => engine().api.getExec(id).inspect()));
      return found.every(({ Running, ExitCode }) => !Running && ExitCode !== null);
    };
    await until(hasNoCommand, "the command has ended");
    await game.stop(0);
    await container.exited;
  });

  test("leftovers are removed, also by several at once, but not a game that runs, even if its folder is lost", async () => {
    const layout = new HostLayout(host.dataDir);
    const game = start(shell(`echo up; ${IDLE}`));
    const client = await findEngine();
    const leave = (name: string, hostFolder: string) =>
      client.api.createContainer({
        name,
        Image: NODE_IMAGE,
        Cmd: ["sleep", "600"],
        Labels: { [LABELS.host]: hostFolder, [LABELS.folder]: path.join(hostFolder, "ended") },
        HostConfig: { NetworkMode: "none" },
      });
    const names = async () =>
      (await client.api.listContainers({ all: true })).map(({ Names }) => Names[0]!.replace(/_[^_]*$/, "")).sort();
    const [, theirs] = await Promise.all([leave("ours", layout.games), leave("theirs", path.join(host.root, "other"))]);
    await logged(game, "up");
    rmSync(layout.game(game.uid), { recursive: true });

    await removeLeftovers(client, layout.games);
    const ofGame = [`/stadion_default_${game.name}_RELAY`, `/stadion_default_${game.name}_game`];
    expect(await names()).toEqual([...ofGame, "/theirs"]);
    await theirs.start();
    const afterRemoval = [1, 2, 3].map(() => removeContainer(client, theirs.id).then(names));
    expect(await Promise.all(afterRemoval)).toEqual([ofGame, ofGame, ofGame]);
    await game.stop(0);
  });
});
