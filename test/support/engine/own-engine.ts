/** A real Docker or Podman that a test starts for itself. It shares only files with the machine. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import koffi from "koffi";
import { engineAt } from "../../../services/host/keeper/container/engine.js";
import { packageRoot } from "../../../services/lib/system/index.js";
import { until } from "../wait.js";
import { archiveOf, type Blob, type ImageConfig } from "./images.js";

export type EngineName = keyof typeof ENGINES;
export type OwnEngine = Awaited<ReturnType<typeof startEngine>>;

/** Where .ci/install-tools unpacks the engines. */
const UNPACKED = path.join(packageRoot, ".cache/tools/debian/usr");
const PATH = [`${UNPACKED}/bin`, `${UNPACKED}/sbin`, process.env.PATH, "/usr/sbin"].join(":");
const ENCLOSE = path.join(packageRoot, "test/support/engine/enclose.sh");
/** Every port of it is a registry without TLS, to both engines. */
export const REGISTRY_HOST = "127.0.0.1";

/** Each runs in its folder, where it finds its `files`. Its data is in the enclosure's own /var/lib and /run. */
const ENGINES = {
  Docker: {
    programs: ["dockerd", "containerd"],
    files: {
      "containerd.toml": `version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]`,
      "daemon.json": JSON.stringify({
        "live-restore": true,
        "max-download-attempts": 1,
        "deprecated-key-path": "/run/key.json",
      }),
    },
    first: "containerd --config containerd.toml & until [ -S /run/containerd/containerd.sock ]; do sleep 0.05; done",
    serve:
      "dockerd --config-file daemon.json --containerd /run/containerd/containerd.sock --host unix://$PWD/engine.sock",
  },
  Podman: {
    programs: ["podman", "conmon"],
    files: {
      // Its default limits are above those that a sandbox may have, and crun refuses a mix of cgroup versions.
      "containers.conf": `[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
        [network]\nnetwork_backend = "netavark"\nnetwork_config_dir = "/run/networks"
        [engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\nlock_type = "file"`,
      "registries.conf": `[[registry]]\nlocation = "${REGISTRY_HOST}"\ninsecure = true`,
    },
    first: "export CONTAINERS_CONF=$PWD/containers.conf CONTAINERS_REGISTRIES_CONF=$PWD/registries.conf",
    serve: "podman --log-level info --storage-driver overlay system service --time 0 unix://$PWD/engine.sock",
  },
};

/** What this machine lacks to start the engine, if anything. */
export function lackFor(name: EngineName): string | undefined {
  const succeeds = (script: string) => spawnSync("sh", ["-c", script], { env: { PATH } }).status === 0;
  if (!succeeds("unshare --net --mount --cgroup true")) return "root, to make namespaces";
  if (!succeeds("test -w /sys/fs/cgroup/memory/tasks")) return "the right to make cgroups of version 1";
  const programs = [...ENGINES[name].programs, "runc", "iptables", "ip", "busybox"];
  return programs.find((program) => !succeeds(`command -v ${program}`));
}

/** Moves this thread, and so the sockets and processes that it makes from now on. Gives the way back. */
function joinNetworkOf(pid: string): () => void {
  const setns = koffi.load(null).func("int setns(int, int)");
  const join = (descriptor: number) => {
    if (setns(descriptor, 0) !== 0) throw new Error(`cannot change the network namespace: errno ${koffi.errno()}`);
    closeSync(descriptor);
  };
  const before = openSync("/proc/thread-self/ns/net", "r");
  join(openSync(`/proc/${pid}/ns/net`, "r"));
  return () => join(before);
}

/** Until `stop`, the caller is in the engine's network, where its ports are published and nothing else can be reached. */
export async function startEngine(name: EngineName) {
  const { files, first, serve } = ENGINES[name];
  const folder = mkdtempSync(path.join(tmpdir(), "stadion-engine-"));
  const [socket, logFile] = [path.join(folder, "engine.sock"), path.join(folder, "engine.log")];
  for (const [file, content] of Object.entries(files)) writeFileSync(path.join(folder, file), content);
  const log = openSync(logFile, "a");
  // Detached, so that Ctrl-C does not interrupt its cleaning up.
  const enclosure = spawn("bash", [ENCLOSE, folder], {
    cwd: folder,
    env: { PATH, HOME: "/run" },
    stdio: ["pipe", log, log],
    detached: true,
  });
  closeSync(log);
  const ended = once(enclosure, "exit");
  const input = enclosure.stdin!.on("error", () => {});
  const { api } = await engineAt(socket);
  let leaveNetwork = () => {};

  async function comeBack(): Promise<void> {
    input.write(`${serve} & engine=$!\n`);
    const answers = () => !existsSync(logFile) || api.ping();
    await until(answers, `${name} answers`).catch((error) => {
      throw new Error(`${error.message}:\n${readFileSync(logFile, "utf8")}`);
    });
  }

  async function stop(): Promise<void> {
    leaveNetwork();
    input.end();
    await ended;
  }

  try {
    input.write(`${first}\n`);
    await comeBack();
    leaveNetwork = joinNetworkOf(readFileSync(path.join(folder, "pid"), "utf8").trim());
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    name,
    api,
    log: () => readFileSync(logFile, "utf8"),
    address: `unix://${socket}`,
    async load(image: string, layer: Blob, config: ImageConfig): Promise<void> {
      const said = await text(await api.loadImage(archiveOf(image, layer, config)));
      if (!said.includes("Loaded image")) throw new Error(`${name} did not load ${image}: ${said}`);
    },
    /** Kills the engine's own process. Its containers run on. */
    async goAway(): Promise<void> {
      input.write("kill -KILL $engine; wait $engine; rm engine.sock\n");
      await until(() => !existsSync(socket), `${name} has gone`);
    },
    comeBack,
    stop,
  };
}
