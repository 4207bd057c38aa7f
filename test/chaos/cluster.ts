/** A production cluster, made as docs/production.md says, whose processes can be ended and started by name. */
import { appendFileSync, mkdirSync } from "node:fs";
import { userInfo } from "node:os";
import path from "node:path";
import type { ConnectionOptions, NatsConnection } from "nats";
import { shardOf, poolAddress } from "../../protocol/addresses.js";
import type { Host, Shard } from "../../protocol/resources/index.js";
import { endGames } from "../../services/host/agent/index.js";
import { connectNats } from "../../services/lib/bus/index.js";
import type { ServerFile } from "../../services/server/init.js";
import { waitForNatsCluster } from "../../services/dev/nats-peers.js";
import { findNatsServer } from "../../services/lib/nats-server/index.js";
import { NATS_USERS } from "../../services/lib/pki/index.js";
import { readJsonFile } from "../../services/lib/system/index.js";
import { apiClient, readKubeconfig, type ApiOptions } from "../support/api.js";
import { CLI, runStadion, spawnCommand, type RunningCommand } from "../support/command.js";
import { reservePortRange } from "../support/ports.js";
import { until } from "../support/wait.js";
import type { Site } from "./site.js";

export const NODES = ["nats-0", "nats-1", "nats-2"];
/** Each is a supervisor and a gateway. */
export const SERVERS = ["server-0", "server-1"];
export const GATEWAY = "gateway-0";
export const SIMULATED_HOSTS = ["host-0", "host-1"];
export const REAL_HOST = "host-real";
export const HOSTS = [...SIMULATED_HOSTS, REAL_HOST];
export const EVERYTHING = [...NODES, ...SERVERS, GATEWAY, ...HOSTS];

const SHARDS = 16;
export const SMALL_DISK_MEGABYTES = 256;
/** For a hung cluster on a slow machine. */
export const PATIENCE = { timeoutMs: 150_000, everyMs: 100 };

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

export async function startCluster(site: Site, dir: string, hasSmallDisks: boolean) {
  const [out, kubeconfig] = [path.join(dir, "cluster"), path.join(dir, "cluster/kubeconfig")];
  const commands = new Map<string, string[]>();
  const running = new Map<string, RunningCommand>();
  const connections: NatsConnection[] = [];
  const addressOf = (name: string) => site.machine(name).address;
  const diskOf = (node: string) => path.join(dir, "store", node);
  mkdirSync(dir, { recursive: true });

  async function stadion(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await runStadion(args, { env: { STADION_KUBECONFIG: kubeconfig } });
    if (code !== 0) throw new Error(`stadion ${args[0]} failed: ${stderr}`);
    return stdout.trim();
  }

  /** Resolves once they are ready. */
  async function start(...names: string[]): Promise<void> {
    const startOne = async (name: string) => {
      const [program, ...args] = [...site.machine(name).prefix, ...commands.get(name)!];
      const command = spawnCommand(program!, args, { cwd: NODES.includes(name) ? path.join(out, name) : dir });
      command.child.stderr!.on("data", (text) => appendFileSync(path.join(dir, `${name}.log`), text));
      running.set(name, command);
      await until(() => command.hasEnded() || command.output().includes(" is ready"), `${name} is ready`, PATIENCE);
      if (command.hasEnded()) throw new Error(`${name} did not start: ${command.output()}`);
    };
    await Promise.all(names.map(startOne));
  }

  const end = (signal: NodeJS.Signals, names: string[]) =>
    Promise.all(names.map((name) => running.get(name)!.stop(signal)));

  const nodeAddresses = new Map<string, string>();
  const apiPorts = new Map<string, number>();
  const gateways = [...SERVERS, GATEWAY];
  const { file: natsServer } = await findNatsServer(console.error);
  const initFlags = ["--out", out, "--shards", `${SHARDS}`, "--store-dir", path.join(dir, "store")];
  for (const name of NODES) {
    nodeAddresses.set(name, `${addressOf(name)}:${await site.newPort()}`);
    initFlags.push("--nats", `${nodeAddresses.get(name)}:${await site.newPort()}`);
    commands.set(name, [natsServer, "-c", "nats.conf"]);
    if (hasSmallDisks) site.mountSmallDisk(diskOf(name), SMALL_DISK_MEGABYTES);
  }
  for (const name of gateways) {
    apiPorts.set(name, await site.newPort());
    initFlags.push("--gateway", addressOf(name));
    commands.set(name, [
      ...[process.execPath, CLI, "server", "--config", path.join(out, "server"), "--name", name],
      ...["--listen", addressOf(name), "--api-port", `${apiPorts.get(name)}`],
      ...["--http-port", `${await site.newPort()}`, "--grpc-port", `${await site.newPort()}`],
      ...(name === GATEWAY ? ["--roles", "gateway"] : []),
    ]);
  }
  const gamePorts = await reservePortRange(20);
  const keys = () => readJsonFile<ServerFile>(path.join(out, "server/server.json"))!.keys;
  const natsAccess = (node?: string) => ({
    servers: node ? nodeAddresses.get(node) : [...nodeAddresses.values()],
    tls: { ca: readKubeconfig(kubeconfig).ca },
  });

  async function bringUp(): Promise<string> {
    await stadion("init", ...initFlags, "--api-port", `${apiPorts.get(SERVERS[0]!)}`);
    await start(...NODES);
    const system = { ...natsAccess(), user: NATS_USERS.system, pass: keys().systemPassword };
    await waitForNatsCluster(system, NODES.length, () => end("SIGTERM", NODES).then(() => start(...NODES)));
    await start(...gateways);
    const [join, token] = await Promise.all([
      stadion("credential", "create", "hosts", "--role", "join"),
      stadion("credential", "create", "matchmaker", "--role", "allocator"),
    ]);
    for (const name of HOSTS) {
      const runtime = name === REAL_HOST ? "process" : "simulated";
      commands.set(name, [
        ...[process.execPath, CLI, "agent", "--join", join, "--name", name, "--data", path.join(dir, name)],
        ...["--public-address", addressOf(name), "--runtime", runtime, "--label", `runtime=${runtime}`],
        ...["--port-range", name === REAL_HOST ? `${gamePorts.from}-${gamePorts.to}` : "10000-30000"],
        ...["--game-user", userInfo().username],
      ]);
    }
    await start(...HOSTS);
    return token;
  }

  async function stop(): Promise<void> {
    await Promise.all(connections.map((connection) => connection.close()));
    await end("SIGKILL", [...running.keys()]);
    if (running.has(REAL_HOST)) await endGames(path.join(dir, REAL_HOST));
    gamePorts.release();
  }

  const token = await bringUp().catch((error) => stop().then(() => Promise.reject(error)));
  const { api: callApi } = apiClient(kubeconfig);

  /** By default through the lone gateway, which no fault of a supervisor touches. */
  function api(
    method: string,
    route: string,
    { gateway = GATEWAY, ...options }: ApiOptions & { gateway?: string } = {},
  ) {
    return callApi(method, route, { ...options, server: `https://${addressOf(gateway)}:${apiPorts.get(gateway)}` });
  }

  async function list<Item>(route: string): Promise<Item[]> {
    const { status, body } = await api("GET", route);
    if (status !== 200) throw new Error(`listing ${route}: ${body.message}`);
    return body.items;
  }

  async function connect(options: ConnectionOptions): Promise<NatsConnection> {
    const connection = await until(() => connectNats(options), "NATS lets a client in", PATIENCE);
    connections.push(connection);
    return connection;
  }

  const shards = () => list<Shard>("/apis/stadion.dev/v1alpha1/shards");
  return {
    site,
    dir,
    gateways,
    hasSmallDisks,
    diskOf,
    stadion,
    api,
    list,
    shards,
    hosts: () => list<Host>("/apis/stadion.dev/v1alpha1/hosts"),
    /** The supervisor that has a fleet's pool. */
    async ownerOf(fleet: string): Promise<string> {
      const name = String(shardOf(poolAddress("default", fleet), SHARDS));
      return (await shards()).find(({ metadata }) => metadata.name === name)!.status!.owner!;
    },
    connectMatchmaker: (options?: ConnectionOptions) => connect({ token, ...natsAccess(), ...options }),
    /** With a server's rights, to look at the journal. */
    connectInsider: (node?: string) =>
      connect({ user: NATS_USERS.server, pass: keys().serverPassword, ...natsAccess(node) }),
    processOf: (name: string) => running.get(name)!,
    start,
    kill: (...names: string[]) => end("SIGKILL", names),
    terminate: (...names: string[]) => end("SIGTERM", names),
    stop,
  };
}
