import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import type { ConnectionOptions, NatsConnection } from "nats";
import { subjects } from "../../protocol/subjects.js";
import { connectNats } from "../../services/lib/bus/index.js";
import type { Endpoints } from "../../services/dev/endpoints.js";
import { identityFile, type DevIdentity } from "../../services/dev/identity.js";
import { claimPort, endProcess, identify, readJsonFile } from "../../services/lib/system/index.js";
import { apiClient } from "./api.js";
import { spawnStadion, type CommandOptions, type RunningCommand } from "./command.js";
import { reservePortRange } from "./ports.js";
import { until } from "./wait.js";

export { fleetManifest } from "./api.js";

export interface DevOptions {
  /** A folder that an earlier `dev` left, in place of a new one. `stop` removes it too. */
  dir?: string;
  runtime?: "process" | "container" | "simulated";
  hosts?: number;
  servers?: number;
  /** What to run for each image pattern. */
  images?: Record<string, string>;
  /** How many game ports. Real runtimes get at most 249, the default; simulated hosts get 1,001 by default. */
  ports?: number;
  args?: string[];
  env?: NodeJS.ProcessEnv;
  through?: CommandOptions["through"];
}

export type Dev = Awaited<ReturnType<typeof startDev>>;

/** Runs the built `stadion dev` on a folder and ports of its own. Works outside vitest too. */
export async function startDev(options: DevOptions = {}) {
  const { runtime = "process", hosts = 1, servers = 1, images = {}, ports, env } = options;
  const dir = options.dir ?? mkdtempSync(path.join(tmpdir(), "stadion-dev-"));
  const kubeconfig = path.join(dir, "kubeconfig");
  const portRange =
    runtime === "simulated" ? { from: 7000, to: 6999 + (ports ?? 1001), release() {} } : await reservePortRange(ports);
  const args = [
    ...["dev", "--data", dir, "--free-ports", "--port-range", `${portRange.from}-${portRange.to}`],
    ...["--runtime", runtime, "--servers", String(servers)],
    ...Object.entries(images).flatMap(([pattern, command]) => ["--image", `${pattern}=${command}`]),
    ...(options.args ?? []),
  ];
  const runs: RunningCommand[] = [];
  const connections: NatsConnection[] = [];
  let matchmaker: Promise<NatsConnection> | undefined;
  let needsCleaning = false;

  const current = () => runs.at(-1)!;
  const log = () => runs.map((run) => run.output()).join("--- started again ---\n");
  const readEndpoints = () => readJsonFile<Endpoints>(path.join(dir, "endpoints.json"));
  let endpoints: Endpoints;

  /** Starts `dev` on the same folder, after `kill` or `interrupt`. */
  async function start(hostFlags = ["--hosts", String(hosts)]): Promise<void> {
    const run = spawnStadion([...args, ...hostFlags], { env, through: options.through });
    runs.push(run);

    await until(() => run.hasEnded() || readEndpoints()?.pid === run.child.pid, "dev is ready", { timeoutMs: 110_000 });
    if (run.hasEnded()) throw new Error(`dev did not start:\n${(await run.ended).stderr}`);
    endpoints = readEndpoints()!;
    needsCleaning = true;
    // Its claims end with it, and no other test may take its ports before it runs again.
    const ownPorts = Object.values(readJsonFile<DevIdentity>(identityFile(dir))!.ports);
    void run.ended.then(() => ownPorts.map(claimPort));
  }

  /** `kill -9` of the listed processes with these names or roles ("dev" is dev itself). With none, of all. */
  async function kill(...which: string[]): Promise<void> {
    const all = [{ name: "dev", role: "dev", pid: endpoints.pid }, ...(readEndpoints() ?? endpoints).processes];
    const chosen = all.filter(({ name, role }) => which.length === 0 || which.includes(name) || which.includes(role));
    if (chosen.length === 0) throw new Error(`dev has no process called ${which.join(" or ")}`);
    const identities = chosen.flatMap(({ pid }) => identify(pid) ?? []);
    await Promise.all(identities.map((identity) => endProcess(identity, 0, "SIGKILL")));
    if (chosen.some(({ pid }) => pid === endpoints.pid)) await current().ended;
  }

  /** Has a living `dev --servers N` start its dead processes again, and waits until they are ready. */
  async function revive(): Promise<void> {
    await until(() => {
      if (readEndpoints()!.processes.every(({ pid }) => identify(pid))) return true;
      current().child.kill("SIGUSR2");
      return false;
    }, "every process runs again");
  }

  /** Ctrl-C. The folder stays. */
  async function interrupt(signal: NodeJS.Signals = "SIGINT") {
    needsCleaning = false;
    return current().stop(signal);
  }

  /** As the matchmaker, unless the options say otherwise. `stop` closes it. */
  async function connect(overrides?: ConnectionOptions): Promise<NatsConnection> {
    const connection = await connectNats({ ...endpoints.nats, ...overrides });
    connections.push(connection);
    return connection;
  }

  /** One request over NATS. It is sent again only while nobody listens, as just after a fleet was applied. */
  async function allocate(fleet: string, body: object = {}, namespace = "default"): Promise<any> {
    const nats = await (matchmaker ??= connect());
    const subject = subjects.allocateFromFleet(namespace, fleet);
    const ask = () =>
      nats.request(subject, JSON.stringify(body), { timeout: 60_000 }).catch((error) => {
        if (error.code !== "503") throw error;
      });
    return (await until(ask, `somebody listens on ${subject}`)).json();
  }

  /** Ends every process, games too, and removes the folder. */
  async function stop(): Promise<void> {
    await Promise.all(connections.map((connection) => connection.close()));
    // Only a running dev ends what a killed one left behind.
    if (current().hasEnded() && needsCleaning) await start();
    await interrupt("SIGTERM");
    portRange.release();
    rmSync(dir, { recursive: true, force: true });
  }

  const spawnCli = (cliArgs: string[], commandOptions: CommandOptions = {}) =>
    spawnStadion(cliArgs, { ...commandOptions, env: { STADION_KUBECONFIG: kubeconfig, ...commandOptions.env } });

  await start().catch(async (error) => {
    await stop();
    throw error;
  });
  return {
    dir,
    kubeconfig,
    portRange,
    get endpoints() {
      return readEndpoints() ?? endpoints;
    },
    ...apiClient(kubeconfig),
    spawnCli,
    cli: (cliArgs: string[], commandOptions?: CommandOptions) => spawnCli(cliArgs, commandOptions).ended,
    connect,
    allocate,
    kill,
    revive,
    interrupt,
    start,
    stop,
    log,
  };
}
