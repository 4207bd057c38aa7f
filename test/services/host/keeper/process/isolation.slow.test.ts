import { spawnSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import { create } from "tar";
import { describe, expect, test } from "vitest";
import { SERVER_IDS } from "../../../../../protocol/resources/pod-users.js";
import { memoryFolderOf } from "../../../../../services/host/keeper/pod/volumes.js";
import { endProcess, identify } from "../../../../../services/lib/system/index.js";
import { temporaryFolder, writeProgram } from "../../../../support/folder.js";
import { specWith } from "../../../../support/lone-host.js";
import {
  callsOf,
  failureOf,
  folderOf,
  linesOf,
  mounting,
  post,
  start,
  startMatch,
  trying,
} from "../../../../support/scripted-games.js";
import { CAN_MOUNT } from "../../../../support/small-disk.js";
import { NO_HEALTH, sh, useHosts } from "../../../../support/use-hosts.js";
import { until } from "../../../../support/wait.js";
import { serveWeb } from "../../../../support/web-server.js";

const NOBODY = 65_534;
const startHost = useHosts();
const startAgent = (options: Parameters<typeof startHost>[0] = {}) => startHost({ dev: false, ...options });

describe.skipIf(!CAN_MOUNT)("under an agent that is root (needs root)", () => {
  const host = startHost.shared({ dev: false });

  test("a game reaches neither the files, the variables, the process nor the SDK of another", async () => {
    host.sources.set("Secret/keys", { token: "hunter22" });
    const match = await startMatch(host, ...mounting({ secret: { secretName: "keys" } }));
    const script = trying(
      `cat /proc/${match.pid}/environ`,
      `cat /proc/${match.pid}/root/data/token`,
      `cat ${match.home}/../../volumes/data/token`,
      `echo lost > ${match.home}/state`,
      `kill -0 ${match.pid}`,
      post(match.sdkPort, "shutdown"),
      post(match.sdkPort, "ready", "[::1]"),
      `cat ${host.dataDir}/host.json`,
      post("$AGONES_SDK_HTTP_PORT", "ready"),
    );
    const [uid, name, ...results] = await linesOf(start(host, `id -u; id -un\n${script}`));
    expect(results).toEqual([...Array(8).fill("no"), "yes"]);
    expect(name).toBe(`stadion-${uid}`);
    expect(Number(uid)).not.toBe(match.uid);
    expect(Math.min(Number(uid), match.uid)).toBeGreaterThan(SERVER_IDS.first);

    const peek = start(host, "ls /data", ...mounting({ hostPath: { path: `${match.home}/../../volumes/data` } }));
    expect(await failureOf(peek)).toMatch(/cannot mount a volume at \/data/);
    expect(callsOf(match.game)).toEqual([]);
    await match.game.reported(({ note }) => note?.includes("the SDK has refused a caller"), "says so");
  });

  test("the SDK tells games of one user apart, answers root, and goes on doing so under a new keeper", async () => {
    const host = await startAgent({ gameUser: "nobody" });
    const match = await startMatch(host);
    match.game.allocate();
    expect(match.uid).toBe(NOBODY);
    const script = trying(post(match.sdkPort, "shutdown"), post("$AGONES_SDK_HTTP_PORT", "ready"));
    expect(await linesOf(start(host, script))).toEqual(["no", "yes"]);

    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    const read = () =>
      fetch(`http://127.0.0.1:${match.sdkPort}/gameserver`).then(
        ({ ok }) => ok,
        () => false,
      );
    await until(read, "root is answered again");
    expect(await linesOf(start(host, script))).toEqual(["no", "yes"]);
    expect(callsOf(match.game)).toEqual([]);
  });

  test("a caller that hangs up before it is looked at does not pass for root", async () => {
    const match = await startMatch(host);
    const { pid } = host.keepers()[0]!;
    const request = "POST /shutdown HTTP/1.1\\r\\nHost: a\\r\\nContent-Length: 2\\r\\n\\r\\n{}";
    process.kill(pid, "SIGSTOP");
    const { status } = spawnSync("bash", ["-c", `printf '${request}' > /dev/tcp/127.0.0.1/${match.sdkPort}`], {
      uid: NOBODY,
      cwd: "/",
    });
    process.kill(pid, "SIGCONT");
    expect(status).toBe(0);
    await match.game.reported(({ note }) => note?.includes("the SDK has refused a caller"), "says so");
    expect(callsOf(match.game)).toEqual([]);
  });

  test("a program that has left its group and its variables goes with the server", async () => {
    const script =
      "env -i setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.02; done; cat pid";
    const [pid] = await linesOf(start(host, script));
    expect(identify(Number(pid))).toBeUndefined();
  });

  test("what games have stored in a hostPath is every later server's, and keeps its owner on the disk", async () => {
    const folder = folderOf(NOBODY, { world: "old\n", "of-root": "" });
    chownSync(path.join(folder, "of-root"), 0, 0);
    const volume = mounting({ hostPath: { path: folder } });
    const script =
      "umask 077; echo more >> /data/world; mkdir -p /data/new; echo one >> data/new/file; cat /data/world /data/new/file";
    expect(await linesOf(start(host, `${script}\n${trying("cat /data/of-root")}`, ...volume))).toEqual([
      "old",
      "more",
      "one",
      "no",
    ]);
    const named = { ...volume[0], securityContext: { runAsUser: 4321 } };
    for (const container of [volume[0], named]) await linesOf(start(host, script, container, volume[1]));
    expect(readFileSync(path.join(folder, "new/file"), "utf8")).toBe("one\none\none\n");
    expect(["world", "new", "new/file"].map((name) => statSync(path.join(folder, name)).uid)).toEqual([
      NOBODY,
      NOBODY,
      NOBODY,
    ]);
  });

  test("volumes lie at their mount paths, for hooks too, and the host gains no folder", async () => {
    host.sources.set("ConfigMap/rules", { "game.ini": "tick=64\n" }).set("Secret/keys", { token: "hunter22" });
    const [top, inEtc] = [`/stadion-${randomUUID()}`, `/etc/stadion-${randomUUID()}`];
    const name = { path: "name", fieldRef: { fieldPath: "metadata.name" } };
    const sources = [
      { configMap: { name: "rules" } },
      { secret: { name: "keys" } },
      { downwardAPI: { items: [name] } },
    ];
    const volumes = [
      { name: "rules", projected: { sources } },
      { name: "scratch", emptyDir: { medium: "Memory" } },
    ];
    const volumeMounts = [
      { name: "rules", mountPath: inEtc },
      { name: "scratch", mountPath: `${top}/a` },
      { name: "rules", mountPath: `${top}/a/deep/game.ini`, subPath: "game.ini" },
    ];
    // The paths are in a file, where nothing could rewrite them.
    const program = writeProgram(
      path.join(folderOf(0), "game"),
      `until [ -e ${top}/a/hook ]; do sleep 0.02; done; cat ${inEtc}/game.ini .${inEtc}/game.ini ${top}/a/deep/game.ini
      cat ${inEtc}/name; echo; ls ${inEtc}; stat -f -c %T ${top}/a; ${trying(`touch ${inEtc}/new`, "test -s /etc/hosts")}`,
    );
    chmodSync(path.dirname(program), 0o755);
    const lifecycle = { postStart: { exec: { command: ["touch", `${top}/a/hook`] } } };
    const game = start(host, program, { volumeMounts, lifecycle }, { volumes });
    const files = ["game.ini", "name", "token"];
    expect(await linesOf(game)).toEqual(["tick=64", "tick=64", "tick=64", game.name, ...files, "tmpfs", "no", "yes"]);
    expect((await game.ended()).note).toBeUndefined();
    expect([top, inEtc, memoryFolderOf(path.join(host.dataDir, "games", game.uid))].filter(existsSync)).toEqual([]);
  });

  test("a probe runs as its game, and sees what the game sees when the host's folder has moved", async () => {
    const above = temporaryFolder();
    const [container, pod] = mounting({ hostPath: { path: path.join(above, "old") } });
    const livenessProbe = {
      exec: { command: ["sh", "-c", "id -u >> /data/probes"] },
      periodSeconds: 1,
      timeoutSeconds: 30,
      failureThreshold: 1,
    };
    const match = await startMatch(host, { ...container, livenessProbe }, pod);
    renameSync(path.join(above, "old"), path.join(above, "new"));
    const file = path.join(above, "new/probes");
    const probes = () => (existsSync(file) ? readFileSync(file, "utf8") : "");
    await until(() => probes().startsWith(`${match.uid}\n`.repeat(2)), "two probes have run");
    expect((await match.game.stop()).fault).toBeUndefined();
  });

  test("readOnly holds by every path, and readOnlyRootFilesystem leaves only the volumes", async () => {
    const [maps, open] = [folderOf(NOBODY, { map: "dust\n" }), temporaryFolder()];
    chmodSync(open, 0o777);
    const volumes = [
      { name: "maps", hostPath: { path: maps } },
      { name: "scratch", emptyDir: {} },
    ];
    const volumeMounts = [
      { name: "maps", mountPath: "/maps", readOnly: true },
      { name: "scratch", mountPath: "/maps/cache" },
    ];
    const writes = ["/maps/map", "maps/map", `${maps}/map`, "/maps/cache/a", "/dev/null", "own", `${open}/a`];
    const script = `cat /maps/map\n${trying(...writes.map((file) => `echo x > ${file}`))}`;
    const run = async (securityContext: object) =>
      (await linesOf(start(host, script, { volumeMounts, securityContext }, { volumes }))).join(" ");
    expect(await run({ readOnlyRootFilesystem: true })).toBe("dust no no no yes yes no no");
    expect(await run({})).toBe("dust no no no yes yes yes yes");
    expect(readFileSync(path.join(maps, "map"), "utf8")).toBe("dust\n");
  });

  test("subPathExpr gives each server a folder, and neither it nor a link leads out of the volume", async () => {
    const [logs, elsewhere] = [temporaryFolder(), temporaryFolder()];
    symlinkSync(elsewhere, path.join(logs, "link"));
    const env = [
      { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      { name: "UP", value: ".." },
    ];
    const run = (subPathExpr: string) => {
      const [container, pod] = mounting({ hostPath: { path: logs } }, { subPathExpr });
      return start(host, "echo $POD > /data/log", { ...container, env }, pod);
    };
    for (const game of [run("by/$(POD)"), run("by/$(POD)")]) {
      await linesOf(game);
      expect(readFileSync(path.join(logs, "by", game.name, "log"), "utf8")).toBe(`${game.name}\n`);
    }
    expect(await failureOf(run("$(UP)/a"))).toContain("leads out of its volume");
    expect(await failureOf(run("link/$(POD)"))).toContain("leads out of its volume");
    expect(await failureOf(run("$(NONE)"))).toContain("needs the variable NONE");
    expect(readdirSync(elsewhere)).toEqual([]);
  });

  test("a claim outlasts its server, and is refused and hidden where it is not offered", async () => {
    const above = folderOf(0);
    chmodSync(above, 0o755);
    const [world, theirs] = [path.join(above, "world"), path.join(above, "theirs")];
    mkdirSync(theirs);
    writeFileSync(path.join(theirs, "save"), "");
    const host = await startAgent({
      claims: [
        { name: "world", path: world },
        { namespace: "b", name: "theirs", path: theirs },
      ],
    });
    const claiming = (claimName: string, readOnly?: boolean) =>
      mounting({ persistentVolumeClaim: { claimName, readOnly } });
    const script = `${trying("umask 077; echo day >> /data/save", `ls ${theirs}/save`)}; cat /data/save`;
    expect(await linesOf(start(host, script, ...claiming("world")))).toEqual(["yes", "no", "day"]);
    expect(await linesOf(start(host, script, ...claiming("world")))).toEqual(["yes", "no", "day", "day"]);
    expect(await linesOf(start(host, script, ...claiming("world", true)))).toEqual(["no", "no", "day", "day"]);
    expect(await failureOf(start(host, "true", ...claiming("theirs")))).toContain("--claim theirs=PATH");
  });

  test("securityContext chooses users, groups and capabilities, but never root", async () => {
    const [{ volumeMounts }, pod]: any[] = mounting({ emptyDir: {} });
    const securityContext = { runAsUser: 4321, runAsGroup: 4322, fsGroup: 4323, supplementalGroups: [4324] };
    const initContainers = [
      { name: "first", ...sh("id -u > /data/who"), volumeMounts, securityContext: { runAsUser: 4000 } },
    ];
    const own = { capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] } };
    const script =
      "cat /data/who; stat -c %g /data/who; id -u; id -G; grep -E '^(CapEff|CapBnd|NoNewPrivs|SigIgn)' /proc/self/status | cut -f2";
    const game = start(
      host,
      script,
      { volumeMounts, securityContext: own },
      { ...pod, securityContext, initContainers },
    );
    const bindService = "0000000000000400";
    expect(await linesOf(game)).toEqual([
      "4000",
      "4323",
      "4321",
      expect.stringMatching(/^4322 4323 4324 19\d+$/),
      "0".repeat(16),
      bindService,
      bindService,
      "1",
    ]);
    for (const asked of [{ runAsUser: 0 }, { runAsUser: SERVER_IDS.first + 1 }, { privileged: true }])
      expect(await failureOf(start(host, "true", { securityContext: asked }))).toContain(
        `securityContext.${Object.keys(asked)[0]}: `,
      );
  });

  test("a volume that would hide the host's program stays in the game's folder", async () => {
    const folder = folderOf(0);
    chmodSync(folder, 0o755);
    const host = await startAgent({
      images: [{ pattern: "game", command: [writeProgram(path.join(folder, "game"), 'cat "$1"')] }],
    });
    host.sources.set("ConfigMap/rules", { rules: "tick=64\n" });
    const [container, pod] = mounting({ configMap: { name: "rules" } }, { mountPath: folder });
    const game = host.start(specWith({ ...container, args: [`${folder}/rules`] }, pod, NO_HEALTH));
    expect(await linesOf(game)).toEqual(["tick=64"]);
    expect((await game.ended()).note).toContain("would hide the game's folder or its program");
  });

  test("a server that the previous release started keeps its user and its folders, and its SDK", async () => {
    const host = await startAgent({ gameUser: "nobody" });
    const preStop = {
      exec: {
        command: ["sh", "-c", `echo "hook $(id -u)"; ${post("$AGONES_SDK_HTTP_PORT", "shutdown")} && echo answered`],
      },
    };
    const match = await startMatch(host, { lifecycle: { preStop } });
    await host.stopAgent();
    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    // That release stated no abilities, and ignored what a template said of users.
    const file = path.join(host.dataDir, "servers", match.game.uid, "origin.json");
    const origin = JSON.parse(readFileSync(file, "utf8"));
    origin.placement.spec.template.spec.securityContext = { runAsUser: 4321 };
    writeFileSync(file, JSON.stringify({ ...origin, host: { ...origin.host, abilities: undefined } }));
    chownSync(path.join(host.dataDir, "games", match.game.uid), NOBODY, NOBODY);

    await host.startAgent({ gameUser: undefined });
    expect(identify(match.pid)).toBeDefined();
    await match.game.stop();
    expect(await match.game.log()).toMatch(/hook 65534\n.*answered/);
  });
});

describe.skipIf(!CAN_MOUNT)("under a dev that is root (needs root)", () => {
  const host = startHost.shared();

  test("a game is root unless its template says otherwise, and reaches its volumes either way", async () => {
    const [container, pod] = mounting({ emptyDir: {} });
    const userOf = async (securityContext: object) =>
      Number(await linesOf(start(host, "touch /data/a ~/b && id -u", { ...container, securityContext }, pod)));
    expect(await userOf({})).toBe(0);
    expect(await userOf({ runAsUser: 4321 })).toBe(4321);
    expect(await userOf({ runAsNonRoot: true })).toBeGreaterThan(SERVER_IDS.first);
    const both = start(host, "true", { securityContext: { runAsNonRoot: true, runAsUser: 0 } });
    expect(await failureOf(both)).toContain("runAsUser is 0");
  });

  test("a game that changes its build changes it for no other server", async () => {
    const folder = temporaryFolder();
    writeFileSync(path.join(folder, "rules"), "fair\n");
    create({ sync: true, cwd: folder, file: path.join(folder, "build.tar") }, ["rules"]);
    const archive = readFileSync(path.join(folder, "build.tar"));
    const artifact = {
      url: await serveWeb((response) => response.end(archive)),
      sha256: createHash("sha256").update(archive).digest("hex"),
    };
    const script = `cat rules; echo unfair > rules; ${trying(`echo unfair > ${host.dataDir}/artifacts/${artifact.sha256}/rules`)}`;
    for (let run = 0; run < 2; run++)
      expect(await linesOf(start(host, script, {}, {}, { artifact }))).toEqual(["fair", "no"]);
  });
});
