import { existsSync, readdirSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { textOf, type Cgroup } from "../../../../../services/host/keeper/index.js";
import { endProcess, identify } from "../../../../../services/lib/system/index.js";
import { cgroupOfGame, hasCgroups } from "../../../../support/cgroups.js";
import { specWith, type LoneHost } from "../../../../support/lone-host.js";
import { faultsOf, logged, NO_HEALTH, sh, useHosts } from "../../../../support/use-hosts.js";
import { until } from "../../../../support/wait.js";

const newHost = useHosts();
const game = (script: string, container: object = {}, pod: object = {}) =>
  specWith({ ...sh(script), ...container }, pod, NO_HEALTH);
const spin = (count: number) => `${"while :; do :; done & ".repeat(count)} echo spinning; wait`;
const cpuMs = (cgroup: Cgroup) => cgroup.counters()!.cpuMicroseconds / 1000;
const hog = "head -c 200000000 /dev/zero | tail";
const small = { resources: { limits: { memory: "32Mi" } } };
/** In a session of its own, with no parent and no environment. */
const DAEMON = "(setsid env -i sleep 600 &)";
const killKeeper = (host: LoneHost) => endProcess(host.keepers()[0]!, 0, "SIGKILL");
const foldersOf = ({ place }: Cgroup) => [place.cpu, place.cpuacct, place.memory];
const running = (pids: number[]) => pids.filter((pid) => identify(pid));
const hasDaemon = (cgroup: Cgroup, count: number) =>
  until(() => {
    const pids = cgroup.pids();
    return pids.filter((pid) => textOf(`/proc/${pid}`, "comm") === "sleep\n").length === count && pids;
  }, "its daemon runs");

describe.skipIf(!(await hasCgroups()))("games in cgroups (needs root, or a delegated cgroup)", () => {
  describe("on one host", () => {
    const host = newHost.shared();

    test("a game limited to 100m uses that, its hook included, and top says so", async () => {
      const lifecycle = { postStart: { exec: { command: ["sh", "-c", "(while :; do :; done) &"] } } };
      const startupProbe = { exec: { command: ["sh", "-c", "while :; do :; done"] }, timeoutSeconds: 600 };
      const limited = host.start(game(spin(2), { resources: { limits: { cpu: "100m" } }, lifecycle, startupProbe }));
      const cgroup = await cgroupOfGame(host, limited);
      await until(() => cgroup.pids().length === 4, "the probe spins in the game's cgroup");
      // The kernel's own periods are the clock, and in one that is throttled it has had all of its share.
      const first = cgroup.counters()!;
      const use = (await host.usage()).servers![limited.uid]!;
      const throttled = (counters = cgroup.counters()!) => counters.periods?.throttled ?? 0;
      const last = await until(() => throttled() - throttled(first) >= 10 && cgroup.counters(), "it is held back");
      const used = last.cpuMicroseconds - first.cpuMicroseconds;
      expect(used / (last.periods!.all - (first.periods?.all ?? 0)) / 100).toBeLessThan(130);
      expect(used / (throttled(last) - throttled(first)) / 100).toBeGreaterThan(70);
      expect(use.cpuMillis).toBeGreaterThan(20);
      expect(use.cpuMillis).toBeLessThan(140);
      expect(use.throttled).toBeGreaterThan(0);
      expect((await limited.stop(0)).note).toBeUndefined();
    });

    test("beside a game that spins on every core, a neighbour keeps its share", async () => {
      const cores = availableParallelism();
      const requesting = (cpu: string, threads: number) =>
        host.start(game(spin(threads), { resources: { requests: { cpu } } }));
      const games = [requesting("100m", 8 * cores), requesting("400m", 2 * cores)];
      const [greedy, neighbour] = await Promise.all(games.map((each) => cgroupOfGame(host, each)));
      await until(() => neighbour!.pids().length > 2 * cores && greedy!.pids().length > 8 * cores, "both spin");
      const from = [cpuMs(greedy!), cpuMs(neighbour!)] as const;
      const used = () => [cpuMs(greedy!) - from[0], cpuMs(neighbour!) - from[1]] as const;
      await until(() => used()[0] + used()[1] > 1500, "they have competed");
      const [ofGreedy, ofNeighbour] = used();
      await Promise.all(games.map((each) => each.stop(0)));
      // By their requests it is 4. By their threads it would be 1/4, and by their sessions 1.
      expect(ofNeighbour / ofGreedy).toBeGreaterThan(2);
      expect(faultsOf(games[1]!)).toEqual([]);
    });

    test("a hook that passes the memory limit ends its server as OOMKilled, and a plain kill does not", async () => {
      const lifecycle = { postStart: { exec: { command: ["sh", "-c", `setsid sh -c '${hog}' & sleep 600`] } } };
      const grown = host.start(game("sleep 600", { ...small, lifecycle }));
      const killed = host.start(game("kill -9 $$", small));
      expect((await grown.ended()).fault).toMatchObject({
        code: "OOMKilled",
        message: expect.stringContaining("passed its memory limit"),
      });
      expect((await killed.ended()).fault?.code).toBe("Crashed");
    });

    test("a sidecar's kill for memory is its own, and is not held against its next run", async () => {
      const script = `if [ -e ran ]; then echo again; sleep 600; fi; touch ran; ${hog}`;
      const initContainers = [{ name: "side", image: "side", restartPolicy: "Always", ...sh(script), ...small }];
      const server = host.start(game("sleep 600", {}, { initContainers }));
      await logged(server, "again", "side");
      expect((await cgroupOfGame(host, server, "side")).hasOomKills()).toBe(false);
      expect((await server.stop(0)).fault).toBeUndefined();
    });
  });

  test.skipIf(process.getuid?.() !== 0).each([
    ["its own user", false],
    ["root", true],
  ])("a game that runs as %s can neither leave its cgroup nor change it", async (_user, dev) => {
    const host = await newHost({ dev });
    const neighbour = await cgroupOfGame(host, host.start(game("sleep 600")));
    const leave = foldersOf(neighbour).map((folder) => `echo $$ > ${folder}/cgroup.procs;`);
    const files = ["memory.max", "memory.memsw.limit_in_bytes", "cpu.weight", "cpu.shares"];
    const own = foldersOf(neighbour.child("..")).flatMap((parent) =>
      files.map((file) => `${parent}/*.$(basename $STADION_SERVER_DIR).game/${file}`),
    );
    const change = `for f in ${own.join(" ")}; do [ -e $f ] && echo found && echo 999 > $f && echo changed; done`;
    const server = host.start(game(`${leave.join(" ")} ${change}; echo tried; exec sleep 600`, small));
    await logged(server, "tried");
    expect(await server.log()).toContain("found");
    expect(await server.log()).not.toContain("changed");
    const cgroup = await cgroupOfGame(host, server);
    for (const folder of foldersOf(cgroup)) expect(textOf(folder, "cgroup.procs")).toMatch(/^\d+\n$/);
  });

  test("no process and no cgroup outlives its server, whichever keeper ends it", async () => {
    const host = await newHost();
    const start = (script = "exec sleep 600", container = {}) =>
      host.start(game(`${DAEMON}; ${script}`, container), { state: "Allocated", allocations: 1 });
    const [plain, adopted] = [start(), start()];
    const unseen = start(`trap '${hog}; kill -9 $$' USR1; sleep 600 & wait`, small);
    const cgroups = await Promise.all([plain, adopted, unseen].map((each) => cgroupOfGame(host, each)));
    const pids = await Promise.all(cgroups.map((each) => hasDaemon(each, 2)));
    await plain.stop(0);
    expect(running(pids[0]!)).toEqual([]);

    await host.stopAgent();
    await killKeeper(host);
    const shell = pids[2]!.find((pid) => textOf(`/proc/${pid}`, "comm") === "sh\n")!;
    process.kill(shell, "SIGUSR1");
    await until(() => !identify(shell), "a game has passed its limit with no keeper to see it");
    await host.startAgent();
    expect((await unseen.ended()).fault?.code).toBe("OOMKilled");
    expect(running(pids[1]!)).toEqual(pids[1]);
    await adopted.stop(0);
    expect(running(pids.flat())).toEqual([]);
    expect(foldersOf(cgroups[0]!.child("..")).filter((folder) => existsSync(folder))).toEqual([]);
    expect(host.keeperErrors()).toBe("");
  });

  test("an agent removes the cgroups of servers that nothing remembers, once they are empty", async () => {
    const host = await newHost();
    const server = host.start(game("exec env -i sleep 600"));
    const cgroup = await cgroupOfGame(host, server);
    const [pid] = await hasDaemon(cgroup, 1);
    await host.stopAgent();
    await killKeeper(host);
    const servers = path.join(host.dataDir, "servers");
    for (const name of readdirSync(servers)) rmSync(path.join(servers, name), { recursive: true });
    await host.startAgent();
    expect(cgroup.pids()).toEqual([pid]);
    await endProcess(identify(pid!)!, 0, "SIGKILL");
    await host.stopAgent();
    await host.startAgent();
    expect(foldersOf(cgroup.child("..")).filter((folder) => existsSync(folder))).toEqual([]);
  });
});
