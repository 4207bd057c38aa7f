import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import type { ConnectionOptions, NatsConnection } from "nats";
import { connectNats } from "../../services/lib/bus/index.js";
import { waitForNatsCluster } from "../../services/dev/nats-peers.js";
import { findNatsServer } from "../../services/lib/nats-server/index.js";
import { NATS_USERS } from "../../services/lib/pki/index.js";
import { freePort, LOOPBACK, readJsonFile } from "../../services/lib/system/index.js";
import { apiClient, readKubeconfig } from "./api.js";
import { runStadion, spawnCommand, spawnStadion, type RunningCommand } from "./command.js";
import { until } from "./wait.js";

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/**
 * Follows docs/production.md on loopback: `stadion init` and its NATS nodes, with TLS. Add servers and agents.
 * `storedIn` names the folder of an earlier cluster, which `init --renew` moves to free ports.
 */
export async function startCluster({ nodes: nodeCount = 3, shards = 8, storedIn = "", storeDir = "" } = {}) {
  const dir = storedIn || mkdtempSync(path.join(tmpdir(), "stadion-cluster-"));
  const [out, kubeconfig] = [path.join(dir, "cluster"), path.join(dir, "cluster/kubeconfig")];
  const taken = new Set<number>();
  const running: RunningCommand[] = [];
  const connections: NatsConnection[] = [];

  async function newPort(): Promise<number> {
    const port = await freePort((each) => taken.has(each));
    taken.add(port);
    return port;
  }

  /** Runs a command as the admin, and gives its output. Throws if it fails. */
  async function stadion(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await runStadion(args, { env: { STADION_KUBECONFIG: kubeconfig } });
    if (code !== 0) throw new Error(`stadion ${args[0]} failed: ${stderr}`);
    return stdout.trim();
  }

  function whenReady(command: RunningCommand): Promise<RunningCommand> {
    running.push(command);
    return untilReady(command);
  }

  async function untilReady(command: RunningCommand): Promise<RunningCommand> {
    const isSettled = () => command.hasEnded() || command.output().includes(" is ready");
    await until(isSettled, "it is ready").catch((cause) => Promise.reject(new Error(log(), { cause })));
    if (command.hasEnded()) throw new Error((await command.ended).stderr);
    return command;
  }

  const addresses: { client: string; cluster: number }[] = [];
  while (addresses.length < nodeCount)
    addresses.push({ client: `${LOOPBACK}:${await newPort()}`, cluster: await newPort() });
  let firstApiPort: number | undefined = await newPort();
  await stadion(
    ...["init", "--out", out, "--nats", addresses.map(({ client, cluster }) => `${client}:${cluster}`).join()],
    ...["--api-port", `${firstApiPort}`],
    ...(storedIn ? ["--renew"] : ["--shards", `${shards}`, "--store-dir", storeDir || path.join(dir, "store")]),
  );
  const { file } = await findNatsServer(console.error);
  const startNode = (index: number) =>
    whenReady(spawnCommand(file, ["-c", "nats.conf"], { cwd: path.join(out, `nats-${index}`) }));
  const nodes = await Promise.all(addresses.map((_, index) => startNode(index)));
  const natsAccess = { servers: addresses.map(({ client }) => client), tls: { ca: readKubeconfig(kubeconfig).ca } };
  const { keys } = readJsonFile<any>(path.join(out, "cluster.json"));
  const system = { ...natsAccess, user: NATS_USERS.system, pass: keys.systemPassword };
  const restartNodes = async () => {
    await Promise.all(nodes.map((node) => node.stop()));
    nodes.splice(0, nodeCount, ...(await Promise.all(addresses.map((_, index) => startNode(index)))));
  };
  if (nodeCount > 1) await waitForNatsCluster(system, nodeCount, restartNodes);

  /** The first one listens where the admin's kubeconfig points. */
  async function spawnServer(name: string, ...args: string[]) {
    const first = firstApiPort;
    firstApiPort = undefined;
    const ports = { api: first ?? (await newPort()), http: await newPort(), grpc: await newPort() };
    const listen = Object.entries(ports).flatMap(([listener, port]) => [`--${listener}-port`, `${port}`]);
    const flags = ["--config", path.join(out, "server"), "--name", name, "--listen", LOOPBACK, ...listen, ...args];
    const command = spawnStadion(["server", ...flags]);
    running.push(command);
    /** Asks its plain port. */
    const get = async (target: string) => {
      const response = await fetch(`http://${LOOPBACK}:${ports.http}${target}`);
      return { status: response.status, text: await response.text() };
    };
    return { ...command, ports, get };
  }

  async function startServer(name: string, ...args: string[]) {
    const server = await spawnServer(name, ...args);
    await untilReady(server);
    return server;
  }

  /** `machine` names its folder: start it again with the same one. Rejects with its message if it does not start. */
  function startAgent(machine: string, ...args: string[]): Promise<RunningCommand> {
    const flags = ["--data", path.join(dir, machine), "--name", machine, "--public-address", LOOPBACK];
    const asItself = process.getuid?.() === 0 ? [] : ["--game-user", String(process.getuid?.())];
    return whenReady(spawnStadion(["agent", ...flags, ...asItself, ...args]));
  }

  async function connect(options: ConnectionOptions): Promise<NatsConnection> {
    const connection = await connectNats({ ...natsAccess, timeout: 30_000, ...options });
    connections.push(connection);
    return connection;
  }

  /** Games under a real runtime outlive their agent: delete their fleets first. */
  async function stop(): Promise<void> {
    await Promise.all(connections.map((connection) => connection.close()));
    await Promise.all(running.map((command) => command.stop("SIGKILL")));
    rmSync(dir, { recursive: true, force: true });
  }

  const log = () => running.map((command) => command.output()).join("---\n");
  return {
    dir,
    out,
    kubeconfig,
    nodes,
    natsAddresses: natsAccess.servers,
    ...apiClient(kubeconfig),
    stadion,
    startNode,
    restartNodes: () => restartNodes().then(() => waitForNatsCluster(system, nodeCount, restartNodes)),
    spawnServer,
    startServer,
    startAgent,
    connect,
    stop,
    log,
  };
}
