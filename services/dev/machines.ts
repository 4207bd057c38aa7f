/** The provider `local`: dev answers a HostPool as a webhook would, and each machine is an agent with a folder. */
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { json } from "node:stream/consumers";
import { messageOf, StadionError } from "../../protocol/errors.js";
import { parseQuantity } from "../../protocol/resources/index.js";
import type { WebhookAddress, WebhookRequest } from "../gateway/index.js";
import { hostSettings, SDK_PORTS, type HostSettings } from "../host/agent/host-settings.js";
import { newSecret } from "../lib/pki/index.js";
import type { Lifetime } from "../lib/system/lifetime.js";
import { LOOPBACK, readJsonFile, writeJsonFile, type PortRange } from "../lib/system/index.js";
import { endGames } from "./hosts.js";
import type { DevIdentity } from "./identity.js";
import type { DevOptions } from "./options.js";
import { planAgent, type AgentPlan } from "./plan.js";

type Order = Extract<WebhookRequest, { action: "create" }>;
type Machine = Pick<Order, "pool" | "host"> & { ports: PortRange };

export interface MachineParts {
  identity: DevIdentity;
  hosts: HostSettings[];
  /** Resolves once it runs, or has failed and said so. */
  start(agent: AgentPlan): Promise<void>;
  stop(agent: AgentPlan): Promise<void>;
}

const PORTS_EACH = 100;
const PORT_MAX = 65_535;
/** Each is a process, and with a real runtime two more. */
const MACHINES_MAX = 50;

const fileOf = (data: string): string => path.join(data, "machines.json");
const folderOf = (data: string, name: string): string => path.resolve(data, "machines", name);
const machinesIn = (data: string): Map<string, Machine> =>
  new Map(Object.entries(readJsonFile<Record<string, Machine>>(fileOf(data)) ?? {}));

export async function endMachinesGames(data: string): Promise<void> {
  await Promise.all([...machinesIn(data).keys()].map((name) => endGames(folderOf(data, name))));
}

export class LocalMachines {
  private readonly machines: Map<string, Machine>;
  private readonly running = new Map<string, AgentPlan>();
  /** One change at a time, so that a removal never overtakes a start. */
  private changing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: DevOptions,
    private readonly parts: MachineParts,
  ) {
    this.machines = machinesIn(options.data);
    for (const [name, machine] of this.machines) this.running.set(name, this.agentOf(name, machine));
  }

  get agents(): AgentPlan[] {
    return [...this.running.values()];
  }

  async listen(lifetime: Lifetime): Promise<WebhookAddress> {
    const authorization = `Bearer ${newSecret()}`;
    const server = createServer((request, response) => {
      const reply = (status: number, body: object): unknown => response.writeHead(status).end(JSON.stringify(body));
      if (request.headers.authorization !== authorization) return void reply(401, {});
      this.answer(request).then(
        (body) => reply(200, body),
        (error: unknown) => reply(error instanceof StadionError ? 403 : 500, { message: messageOf(error) }),
      );
    });
    await once(server.listen(0, LOOPBACK), "listening");
    lifetime.atEnd(() => void server.close());
    return { url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`, headers: { authorization } };
  }

  private async answer(incoming: IncomingMessage): Promise<object> {
    const request = (await json(incoming)) as WebhookRequest;
    if (request.action === "list")
      return {
        machines: [...this.machines].filter(([, { pool }]) => pool === request.pool).map(([name]) => ({ name })),
      };
    if (request.action === "create") this.create(request);
    else await this.inTurn(() => this.remove(request.name));
    return {};
  }

  private inTurn(change: () => Promise<void>): Promise<void> {
    const done = this.changing.then(change);
    this.changing = done.catch(() => {});
    return done;
  }

  /** It exists once it is on disk, and starts afterwards, as a real one does. */
  private create({ name, pool, host }: Order): void {
    if (this.machines.has(name)) return;
    if (this.machines.size >= MACHINES_MAX)
      throw new StadionError("Invalid", `dev runs at most ${MACHINES_MAX} local machines`);
    const machine = { pool, host, ports: this.freePorts() };
    writeJsonFile(fileOf(this.options.data), { ...Object.fromEntries(this.machines), [name]: machine });
    const agent = this.agentOf(name, machine);
    this.machines.set(name, machine);
    this.running.set(name, agent);
    void this.inTurn(() => this.parts.start(agent));
  }

  private async remove(name: string): Promise<void> {
    const [agent, folder] = [this.running.get(name), folderOf(this.options.data, name)];
    if (!this.machines.has(name)) return;
    this.running.delete(name);
    if (agent) await this.parts.stop(agent);
    await endGames(folder);
    rmSync(folder, { recursive: true, force: true });
    this.machines.delete(name);
    writeJsonFile(fileOf(this.options.data), Object.fromEntries(this.machines));
  }

  private freePorts(): PortRange {
    const { hosts, identity } = this.parts;
    const ofHosts = hosts.flatMap(({ portRanges }) => Object.values(portRanges));
    const single = [...Object.values(identity.ports), ...hosts.flatMap(({ pingPort }) => pingPort ?? []), ...SDK_PORTS];
    const taken = [
      ...[...this.machines.values()].map(({ ports }) => ports),
      ...single.map((port): PortRange => [port, port]),
    ];
    for (
      let from = ofHosts.reduce((last, [, to]) => Math.max(last, to), 0) + 1;
      from + PORTS_EACH <= PORT_MAX;
      from += PORTS_EACH
    ) {
      const to = from + PORTS_EACH - 1;
      if (!taken.some(([low, high]) => low <= to && high >= from)) return [from, to];
    }
    throw new StadionError("Invalid", `no ${PORTS_EACH} ports are left above dev's --port-range: give a lower one`);
  }

  /** A machine has each range that dev's hosts have. */
  private sharesOf([from]: PortRange): [string, PortRange][] {
    const names = [...new Set(["default", ...(this.options.portRange ?? []).map(([name]) => name)])];
    const size = Math.floor(PORTS_EACH / names.length);
    return names.map((name, index) => [name, [from + index * size, from + (index + 1) * size - 1]]);
  }

  private agentOf(name: string, { host, ports }: Machine): AgentPlan {
    const { options } = this;
    const own: DevOptions = {
      ...options,
      label: Object.entries(host.labels),
      cpu: parseQuantity(host.cpu),
      memory: parseQuantity(host.memory),
      pingPort: undefined,
      portRange: options.runtime === "simulated" ? options.portRange : this.sharesOf(ports),
    };
    const settings = hostSettings(own, name, folderOf(options.data, name), true);
    const claimsFolder = path.resolve(options.data, "claims");
    return planAgent(`agent-${name}`, [{ ...settings, claimsFolder }], options, this.parts.identity);
  }
}
