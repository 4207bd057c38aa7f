import { rmSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, StadionError } from "../../protocol/errors.js";
import { wasRetired } from "../host/agent/host-file.js";
import { createLogger } from "../lib/log/index.js";
import { findNatsServer } from "../lib/nats-server/index.js";
import { formatKubeconfig, NATS_USERS, writeTlsFiles } from "../lib/pki/index.js";
import {
  diskProblem,
  lockFolder,
  LOOPBACK,
  makeSecretFolder,
  writeJsonFile,
  writePrivateFile,
  type PortRange,
} from "../lib/system/index.js";
import { connect } from "../lib/api-client/api.js";
import { note, print } from "../lib/terminal/terminal.js";
import { runUntilSignalled, type Lifetime } from "../lib/system/lifetime.js";
import { waitForNatsCluster } from "./nats-peers.js";
import { checkAttach, applyAttachedFleet } from "./attach.js";
import { Children, endLeftovers } from "./children.js";
import { addressesOf, banner, endpointsOf } from "./describe.js";
import { endAllGames, hostCountOf, isRetired, waitForHosts, removeSurplusHosts } from "./hosts.js";
import { loadIdentity } from "./identity.js";
import { endMachinesGames, LocalMachines } from "./machines.js";
import type { DevFlags, DevOptions } from "./options.js";
import { planHosts, planProcesses, tlsFolder, type AgentPlan, type ProcessPlan } from "./plan.js";

const RESTART_MS = 2000;

function claimFolder(data: string): void {
  try {
    makeSecretFolder(data);
  } catch (error) {
    throw new StadionError(
      "Invalid",
      `cannot use ${data} as --data (${messageOf(error)}): give a folder you can write to`,
    );
  }
  const holder = lockFolder(data);
  if (!holder) return;
  const remedy = "stop that one, or give another --data";
  throw new StadionError(
    "Conflict",
    `another stadion dev (pid ${holder.pid}) is already running on ${data}: ${remedy}`,
  );
}

async function startDev(options: DevOptions, lifetime: Lifetime): Promise<void> {
  const { data } = options;
  const isCluster = options.servers > 1;
  const log = createLogger("dev", { readable: true, level: options.logLevel });
  const [endpointsFile, kubeconfig] = [path.join(data, "endpoints.json"), path.join(data, "kubeconfig")];
  const hosts = planHosts(options);
  checkAttach(options);
  if (options.runtime === "container") await (await import("../host/keeper/index.js")).findEngine();
  claimFolder(data);
  rmSync(endpointsFile, { force: true });
  // A start that fails leaves alone the matches that it was to adopt.
  let endsGames = false;
  lifetime.atEnd(() => (endsGames || lifetime.wasAskedToEnd) && endAllGames(data));
  lifetime.atEnd(() => (endsGames || lifetime.wasAskedToEnd) && endMachinesGames(data));
  const natsBinary = await lifetime.unlessEnded(findNatsServer(note));
  await endLeftovers(data);
  const gamePorts = hosts.flatMap(({ portRanges }) => Object.values(portRanges));
  const pingPorts = hosts.flatMap(({ pingPort }): PortRange[] => (pingPort ? [[pingPort, pingPort]] : []));
  const identity = await loadIdentity(options, [...gamePorts, ...pingPorts]);
  await writeTlsFiles(tlsFolder(data), identity.authority, "stadion dev", ["localhost", LOOPBACK, "::1"]);
  const machines = new LocalMachines(options, {
    identity,
    hosts,
    start: (agent) => restart(agent, "runs"),
    stop: (agent) => children.stop([agent]),
  });
  const plan = planProcesses(options, identity, hosts, await machines.listen(lifetime));
  const agents = (): AgentPlan[] => [...plan.agents, ...machines.agents];
  const activeAgents = (): AgentPlan[] => agents().filter((each) => !isRetired(each));
  const separate = (): ProcessPlan[] => [...plan.nats, ...(isCluster ? plan.servers : []), ...activeAgents()];
  const restarting = new Set<ProcessPlan>();

  const children = new Children(data, natsBinary.file, (dead, how) => {
    if (lifetime.signal.aborted) return;
    if (isRetired(dead)) {
      log.info(`${dead.name} has stopped, since its hosts were retired`);
      return void onceThereIsRoom(publish).catch((error: unknown) => log.error(messageOf(error)));
    }
    const next = isCluster ? `it is not restarted until you run: kill -USR2 ${process.pid}` : "starting it again";
    log.warn(`${dead.name} (pid ${children.pidOf(dead)}) ${how}; ${next}`);
    if (!isCluster) void sleep(RESTART_MS).then(() => restart(dead));
  });

  /** The file's presence says that dev is ready. */
  function publish(): void {
    if (!endsGames) return;
    const pidOf = (each: ProcessPlan): number => children.pidOf(each) ?? process.pid;
    writeJsonFile(endpointsFile, endpointsOf({ ...plan, agents: activeAgents() }, identity, pidOf));
  }

  /** A full disk is named once, and waited out. */
  async function onceThereIsRoom(attempt: () => void | Promise<void>): Promise<void> {
    for (let isNamed = false; !lifetime.signal.aborted; isNamed = true) {
      try {
        return await attempt();
      } catch (error) {
        if (!diskProblem(error)) throw error;
        if (!isNamed) log.error(`${messageOf(error)}; dev goes on once it can write`);
        await sleep(RESTART_MS);
      }
    }
  }

  async function restart(dead: ProcessPlan, does = "runs again"): Promise<void> {
    if (lifetime.signal.aborted || restarting.has(dead) || children.isRunning(dead) || !separate().includes(dead))
      return;
    restarting.add(dead);
    try {
      await onceThereIsRoom(() => children.start(dead));
      if (!lifetime.signal.aborted) log.info(`${dead.name} ${does}, as pid ${children.pidOf(dead)}`);
    } catch (error) {
      if (!lifetime.signal.aborted) log.error(`${messageOf(error)}; to try again, run: kill -USR2 ${process.pid}`);
    }
    restarting.delete(dead);
    if (restarting.size === 0) await onceThereIsRoom(publish).catch((error: unknown) => log.error(messageOf(error)));
  }

  const startAll = (plans: ProcessPlan[]): Promise<unknown> =>
    lifetime.unlessEnded(Promise.all(plans.map((each) => children.start(each))));

  async function restartNats(): Promise<void> {
    log.warn("a NATS node has not joined the others: starting all three again");
    await children.stop(plan.nats);
    if (!lifetime.signal.aborted) await startAll(plan.nats);
  }

  // Things stop in the opposite order.
  lifetime.atEnd(() => children.stop(plan.nats));
  if (isCluster) note(`Starting 3 NATS nodes and ${options.servers} servers; the first election takes a few seconds.`);
  await startAll(plan.nats);
  if (isCluster) {
    const servers = plan.nats.map(({ address }) => address);
    const system = { servers, user: NATS_USERS.system, pass: identity.keys.systemPassword };
    await lifetime.unlessEnded(waitForNatsCluster(system, servers.length, restartNats));
  }
  lifetime.atEnd(() => children.stop(plan.servers));
  const [only] = plan.servers;
  if (isCluster) await startAll(plan.servers);
  else if (only) await (await import("../server/server.js")).startServer(only.settings, log, lifetime);

  const servers = plan.servers.slice(0, options.gateways).map((server) => addressesOf(server).api);
  const admin = { user: "admin", token: identity.keys.adminToken };
  writePrivateFile(kubeconfig, formatKubeconfig({ servers, ca: identity.authority.cert, ...admin }));
  const api = await connect({ kubeconfig });
  await lifetime.unlessEnded(removeSurplusHosts(data, hosts, api));
  lifetime.atEnd(() => children.stop(agents()));
  for (const { name, dataDir } of hosts.filter(({ dataDir }) => wasRetired(dataDir)))
    note(`${name} was retired, and is not started. To have it back, empty ${dataDir}.`);
  await startAll(plan.agents.filter((each) => !isRetired(each)));
  await lifetime.unlessEnded(Promise.all(machines.agents.map((each) => restart(each, "runs"))));
  if (!(await waitForHosts(hosts, api, lifetime.signal))) log.warn("not every host is Ready: see `stadion get hosts`");
  await applyAttachedFleet(options, api);

  process.on("SIGUSR2", () => separate().forEach((each) => void restart(each)));
  lifetime.atEnd(() => rmSync(endpointsFile, { force: true }));
  lifetime.atEnd(() => note("Stopping everything, games too."));
  endsGames = true;
  publish();
  const endpoints = endpointsOf(plan, identity, () => 0);
  if (options.example) {
    const { playExample } = await import("./example.js");
    await lifetime.unlessEnded(playExample(api, endpoints));
  }
  print(banner(options, endpoints, process.stdout.isTTY));
}

export function runDev(flags: DevFlags): Promise<never> {
  return runUntilSignalled((lifetime) => {
    // The terminal was closed.
    process.on("SIGHUP", () => lifetime.end());
    const hosts = flags.hosts ?? Math.max(hostCountOf(flags.data), flags.regions?.length ?? 0);
    return startDev({ ...flags, hosts }, lifetime);
  });
}
