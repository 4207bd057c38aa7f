/** A provider of machines for the world, and the gateway's own errands in front of it. */
import { keyOf, type RecordKind } from "../../../protocol/addresses.js";
import { decode } from "../../../protocol/codec.js";
import type { Fault } from "../../../protocol/messages/host-runtime.js";
import { specOfCredential } from "../../../protocol/records/index.js";
import { parseQuantity } from "../../../protocol/resources/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { Errands, type ErrandParts } from "../../../services/gateway/host-pools/errands.js";
import { ProviderRefusal, type MachineOrder, type Provider } from "../../../services/gateway/host-pools/provider.js";
import { pause } from "../../../services/lib/bus/index.js";
import { hashToken, parseJoinToken } from "../../../services/lib/pki/index.js";
import type { HostOptions, World } from "../world.js";
import { Process } from "./clock.js";

const CALL_MS = 50;

export interface CloudMachine {
  name: string;
  boughtAt: number;
  listedAt: number;
  returnedAt?: number;
}

export class Cloud {
  /** Every machine that was ever bought. */
  readonly bought: CloudMachine[] = [];
  bootMs = 10_000;
  listLagMs = 0;
  /** Every call fails. */
  isDown = false;
  refuses = false;
  /** Machines are made and removed, and the caller hears an error. */
  losesAnswers = false;
  /** New machines never start their agent. */
  makesDuds = false;
  listsNothing = false;
  /** Every removal fails. */
  keepsMachines = false;
  /** False makes a second machine for a repeated request. */
  honoursNames = true;
  /** What a machine really offers, if that is not what was ordered. */
  cpuMillis?: number;
  portRanges: HostOptions["portRanges"] = { default: [7000, 8000] };
  /** What is wrong with each machine that is bought from now on. */
  problem?: Fault;
  onBuy?: (name: string) => void;
  onReturn?: (name: string) => void;
  private readonly gateways = new Map<string, Process>();

  constructor(private readonly world: World) {
    this.startGateway("pool-gateway");
  }

  get running(): string[] {
    return this.bought.filter(({ returnedAt }) => returnedAt === undefined).map(({ name }) => name);
  }

  get machineMs(): number {
    const now = this.world.clock.now();
    return this.bought.reduce((sum, { boughtAt, returnedAt = now }) => sum + returnedAt - boughtAt, 0);
  }

  killGateway(name = "pool-gateway"): void {
    const process = this.gateways.get(name);
    if (process) process.isDead = true;
  }

  startGateway(name = "pool-gateway"): void {
    this.killGateway(name);
    const { world } = this;
    const process = new Process(name, world.clock);
    this.gateways.set(name, process);
    const model = {
      get: (kind: RecordKind, namespace: string, name: string) =>
        world.journal.records.get(keyOf({ kind, namespace, name })),
      list: (kind: RecordKind) => world.all(kind),
      sync: () => pause(process, 1),
    };
    const errands = new Errands({
      model,
      actors: { ask: (to: any, message: any) => world.send(to, message).finally(() => pause(process, 0)) },
      log: world.log,
      newUid: () => world.newUid(),
      joining: { seed: "seed", access: { servers: ["nats"] } },
      providerOf: () => this.providerFor(process),
    } as unknown as ErrandParts);
    world.network.subscribe(
      process,
      subjects.poolErrands,
      ({ data }) => void errands.run(decode(data) as any),
      "gateways",
    );
  }

  /** As when a spot machine is taken back, or somebody removes one by hand. */
  destroy(name: string): void {
    const { world } = this;
    for (const machine of this.bought) if (machine.name === name) machine.returnedAt ??= world.clock.now();
    world.killAgent(name);
    world.hosts.get(name)?.runtime.reboot();
    world.hosts.delete(name);
  }

  /** A machine that no request of the pool has made. */
  plant(name: string): void {
    this.bought.push({ name, boughtAt: this.world.clock.now(), listedAt: 0 });
  }

  private providerFor(process: Process): Provider {
    const call = async <Result>(isWrite: boolean, act: () => Result): Promise<Result> => {
      await pause(process, CALL_MS);
      if (this.isDown) throw new Error("the cloud is down");
      const result = act();
      await pause(process, CALL_MS);
      if (isWrite && this.losesAnswers) throw new Error("the answer was lost");
      return result;
    };
    const isListed = ({ listedAt, returnedAt }: CloudMachine): boolean =>
      !this.listsNothing && returnedAt === undefined && listedAt <= this.world.clock.now();
    return {
      list: () => call(false, () => this.bought.filter(isListed).map(({ name }) => name)),
      create: (order) => call(true, () => this.buy(order)),
      remove: (name) => call(true, () => this.takeBack(name)),
    };
  }

  private takeBack(name: string): void {
    if (this.keepsMachines) throw new Error("that is not allowed");
    this.onReturn?.(name);
    this.destroy(name);
  }

  private buy({ name, host, environment }: MachineOrder): void {
    const { world } = this;
    if (this.refuses) throw new ProviderRefusal("there is no capacity");
    if (this.honoursNames && this.bought.some((each) => each.name === name)) return;
    const now = world.clock.now();
    const machine: CloudMachine = { name, boughtAt: now, listedAt: now + this.listLagMs };
    this.bought.push(machine);
    this.onBuy?.(name);
    if (this.makesDuds) return;
    const tokenSha256 = hashToken(parseJoinToken(environment.STADION_JOIN!).secret);
    const capacity = {
      cpuMillis: this.cpuMillis ?? 1000 * parseQuantity(host.cpu)!,
      memoryBytes: parseQuantity(host.memory),
    };
    const { problem } = this;
    world.clock.after(this.bootMs, () => {
      const invitation = world
        .all("Credential")
        .map(specOfCredential)
        .find((each) => each.tokenSha256 === tokenSha256);
      if (machine.returnedAt === undefined && invitation?.host === name)
        world.startHost(name, { labels: host.labels, capacity, portRanges: this.portRanges, problem: () => problem });
    });
  }
}

export function hostPool(name: string, spec: object = {}): any {
  const defaults = {
    maxHosts: 10,
    scaleDownDelaySeconds: 30,
    host: { cpu: 4, memory: "8Gi" },
    provider: { local: {} },
  };
  return { apiVersion: "stadion.dev/v1alpha1", kind: "HostPool", metadata: { name }, spec: { ...defaults, ...spec } };
}

/** For `fleet`: a Pod whose game requests so many cores. */
export function requesting(cpu: number | string, pod: object = {}): { pod: object } {
  return { pod: { containers: [{ name: "game", image: "game:1", resources: { requests: { cpu } } }], ...pod } };
}
