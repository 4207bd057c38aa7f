/** The product's own supervisors and agents on a virtual clock, with a seeded network and journal. */
import { pino } from "pino";
import { DOCUMENT_KINDS, keyOf, poolAddress, type Address, type RecordKind } from "../../protocol/addresses.js";
import { decode, encode } from "../../protocol/codec.js";
import { MESSAGE_VERSION, type HttpCall, type HttpResult, type Message } from "../../protocol/messages/index.js";
import type { RecordOf } from "../../protocol/records/index.js";
import { admit, formatProblem, parseAllocationRequest } from "../../protocol/resources/index.js";
import { subjects } from "../../protocol/subjects.js";
import {
  claimName,
  SimulatedRuntime,
  startAgentCore,
  type AgentCore,
  type AgentCoreOptions,
} from "../../services/host/agent/index.js";
import {
  DEFAULT_SETTINGS,
  Supervisor,
  type SupervisorPorts,
  type SupervisorSettings,
} from "../../services/supervisor/index.js";
import { Process, seededRandom, VirtualClock } from "./world/clock.js";
import { MemoryHistory } from "./world/history.js";
import { MemoryJournal } from "./world/journal.js";
import { Machine } from "./world/machine.js";
import { Network } from "./world/network.js";

type RuntimeOptions = NonNullable<ConstructorParameters<typeof SimulatedRuntime>[1]>;
export type HostOptions = Partial<
  Pick<AgentCoreOptions, "address" | "portRanges" | "labels" | "capacity" | "abilities" | "problem">
>;

export interface WorldOptions extends RuntimeOptions {
  seed?: number;
  startsAt?: number;
  /** That of another world, for two clusters. */
  clock?: VirtualClock;
  shards?: number;
  supervisors?: number;
  hosts?: number | HostOptions[];
  settings?: Partial<SupervisorSettings>;
  http?(call: HttpCall): HttpResult | Promise<HttpResult>;
  /** Stands between each supervisor and the world. */
  wrapPorts?(ports: SupervisorPorts, world: World): SupervisorPorts;
  /** Makes each host's runtime, in place of a plain simulated one. */
  newRuntime?(clock: VirtualClock): SimulatedRuntime;
}

export interface WorldHost {
  name: string;
  options: HostOptions;
  runtime: SimulatedRuntime;
  machine: Machine;
  process: Process;
  agent: AgentCore;
}

const CLUSTER_WIDE = ["Host", "HostPool"];
const ATTEMPT_MS = 1000;
const ASK_MS_MAX = 120_000;

export class World {
  readonly clock: VirtualClock;
  readonly random: () => number;
  readonly network: Network;
  readonly journal: MemoryJournal;
  readonly history: MemoryHistory;
  readonly supervisors = new Map<string, { process: Process; supervisor: Supervisor }>();
  readonly hosts = new Map<string, WorldHost>();
  /** What was logged as an error. Any of these but a journal's timeout is a bug, and fails `advance` and `until`. */
  readonly errors: any[] = [];
  readonly log = pino({ level: "error" }, { write: (line) => void this.errors.push(JSON.parse(line)) });
  private readonly client: Process;
  private counter = 0;

  constructor(private readonly options: WorldOptions = {}) {
    this.clock = options.clock ?? new VirtualClock(options.startsAt);
    this.random = seededRandom(options.seed ?? 1);
    this.network = new Network(this.random);
    this.journal = new MemoryJournal(options.shards ?? 4, this.clock, this.network);
    this.history = new MemoryHistory(this.clock, this.network);
    this.client = new Process("client", this.clock);
    for (let index = 0; index < (options.supervisors ?? 1); index++) this.startSupervisor(`supervisor-${index}`);
    const hosts = options.hosts ?? 1;
    const each = typeof hosts === "number" ? Array.from({ length: hosts }, () => ({})) : hosts;
    each.forEach((host, index) => this.startHost(`host-${index}`, host));
  }

  static async start(options: WorldOptions = {}): Promise<World> {
    const world = new World(options);
    await world.until(() => world.isReady && world.all("Host").length === world.hosts.size, "the world to start");
    return world;
  }

  get isReady(): boolean {
    return this.supervisors.size > 0 && [...this.supervisors.values()].every(({ supervisor }) => supervisor.isReady);
  }

  newUid(): string {
    return `${Math.floor(this.random() * 2 ** 32)
      .toString(16)
      .padStart(8, "0")}-${++this.counter}`;
  }

  /** Kills a supervisor of that name first. */
  startSupervisor(name: string): void {
    this.killSupervisor(name);
    const process = new Process(name, this.clock);
    const call = async (request: HttpCall): Promise<HttpResult> => {
      const result = (await this.options.http?.(request)) ?? { problem: "connection refused" };
      return new Promise((resolve) => process.after(5, () => resolve(result)));
    };
    const ports = {
      bus: this.network.busOf(process),
      clock: process,
      journal: this.journal.portOf(process),
      history: this.history.portOf(process),
      log: this.log,
      call,
      random: this.random,
      newUid: () => this.newUid(),
    };
    const alone = (this.options.supervisors ?? 1) === 1;
    const settings = { ...DEFAULT_SETTINGS, name, alone, ...this.options.settings };
    const supervisor = new Supervisor(this.options.wrapPorts?.(ports, this) ?? ports, settings);
    this.supervisors.set(name, { process, supervisor });
  }

  killSupervisor(name: string): void {
    const running = this.supervisors.get(name);
    if (running) running.process.isDead = true;
    this.supervisors.delete(name);
  }

  async restartControlPlane(): Promise<void> {
    for (const name of [...this.supervisors.keys()]) this.startSupervisor(name);
    await this.until(() => this.isReady, "the control plane to return");
  }

  /** Starts a host, or restarts its agent: the games play on, unless `runtime.reboot()` was called. */
  startHost(name: string, options: HostOptions = this.hosts.get(name)?.options ?? {}): WorldHost {
    this.killAgent(name);
    const host = this.startAgent(name, options, this.hosts.get(name));
    this.hosts.set(name, host);
    return host;
  }

  newMachine(): Machine {
    return new Machine(`machine-${++this.counter}`, () => ++this.counter);
  }

  /** Beside any other agent of that name, and on a new machine unless one is given. */
  startAgent(name: string, options: HostOptions, on: Partial<WorldHost> = {}): WorldHost {
    const {
      runtime = this.options.newRuntime?.(this.clock) ?? new SimulatedRuntime(this.clock, this.options),
      machine = this.newMachine(),
    } = on;
    const process = new Process(name, this.clock);
    const given = { address: "127.0.0.1", portRanges: { default: [7000, 8000] as [number, number] }, ...options };
    const { core, refusal } = claimName(name, machine.place, machine);
    machine.refusal = undefined;
    process.distanceMs = machine.distanceMs;
    void refusal.then(({ message }) => (machine.refusal = message));
    const retired = (): void => machine.update({ isRetired: true });
    const bus = this.network.busOf(process);
    const agent = startAgentCore({ bus, clock: process, runtime, name, retired, ...core, ...given });
    return { name, options, runtime, machine, process, agent };
  }

  killAgent(name: string): void {
    const host = this.hosts.get(name);
    if (!host || host.process.isDead) return;
    host.process.isDead = true;
    host.agent.stop();
  }

  /** The runtime that runs this server's game. */
  runtimeOf(server: RecordOf<"GameServer">): SimulatedRuntime {
    return this.hosts.get(server.data.host!)!.runtime;
  }

  endMatch(name: string): void {
    const server = this.get("GameServer", name)!;
    this.runtimeOf(server).call(server.data.meta.uid, { call: "shutdown" });
  }

  private failOnBugs(): void {
    const bug = this.errors.find((entry) => entry.err !== undefined);
    if (bug) throw new Error(`${bug.msg} (${bug.actor ?? ""} ${bug.message ?? ""}): ${bug.err.stack}`);
  }

  async advance(milliseconds: number): Promise<void> {
    await this.clock.run(milliseconds);
    this.failOnBugs();
  }

  async until<Value>(condition: () => Value, what: string, withinMs = 120_000): Promise<NonNullable<Value>> {
    const isMet = await this.clock.run(withinMs, condition);
    this.failOnBugs();
    if (!isMet) throw new Error(`waited ${withinMs} ms for ${what}; the servers are ${JSON.stringify(this.census())}`);
    return condition() as NonNullable<Value>;
  }

  /** Runs the clock until the promise has settled. */
  async settle<Value>(promise: Promise<Value>, withinMs = ASK_MS_MAX + ATTEMPT_MS): Promise<Value> {
    let isSettled = false;
    promise.catch(() => {}).finally(() => (isSettled = true));
    await this.until(() => isSettled, "an answer", withinMs);
    return promise;
  }

  /** Sends until it is answered, as a gateway does. The clock must be run for that: see `settle`. */
  request(subject: string, body: unknown, attemptMs = ATTEMPT_MS): Promise<any> {
    const giveUpAt = this.clock.now() + ASK_MS_MAX;
    const inbox = `_INBOX.${++this.counter}`;
    return new Promise((resolve) => {
      let cancelTimer = (): void => {};
      const finish = (answer: unknown): void => {
        unsubscribe();
        cancelTimer();
        resolve(answer);
      };
      const unsubscribe = this.network.busOf(this.client).subscribe(`${inbox}.*`, ({ data }) => finish(decode(data)));
      const send = (): void => {
        if (this.clock.now() >= giveUpAt) return finish({ error: { code: "Unavailable", message: "nobody answered" } });
        const isHeard = this.network.publish(this.client, {
          subject,
          data: encode(body),
          reply: `${inbox}.${++this.counter}`,
        });
        cancelTimer = this.client.after(isHeard ? attemptMs : 50, send);
      };
      send();
    });
  }

  send(to: Address, message: Message): Promise<any> {
    const { kind, namespace, name, pool } = to;
    const envelope = { v: MESSAGE_VERSION, to: { kind, namespace, name, pool }, from: "gateway", message };
    return this.request(subjects.actor(to, this.journal.shardCount), envelope);
  }

  ask(to: Address, message: Message): Promise<any> {
    return this.settle(this.send(to, message));
  }

  /** Creates or replaces a resource, as a gateway would. Throws if it is not admitted; returns the actor's answer. */
  sendApply(manifest: any, by?: string): Promise<any> {
    const admitted = admit(manifest);
    if (!admitted.ok) throw new Error(admitted.problems.map(formatProblem).join("\n"));
    const { apiVersion, kind, metadata, status, ...rest } = admitted.resource as any;
    const isDocument = DOCUMENT_KINDS.includes(kind);
    const namespace = CLUSTER_WIDE.includes(kind) ? "" : (metadata.namespace ?? "default");
    const meta = {
      labels: metadata.labels,
      annotations: metadata.annotations,
      ownerReferences: metadata.ownerReferences,
    };
    const write = { writeId: this.newUid(), by, meta, spec: isDocument ? rest : rest.spec };
    const known = this.get(kind, metadata.name, namespace) as RecordOf<"Fleet"> | undefined;
    if (known)
      return this.send(known, { type: "api.update", ...write, uid: known.data.meta.uid, version: known.version });
    return this.send({ kind, namespace, name: metadata.name }, { type: "api.create", ...write, uid: this.newUid() });
  }

  async apply(manifest: any, by?: string): Promise<any> {
    const answer = await this.settle(this.sendApply(manifest, by));
    if (answer.error) throw new Error(answer.error.message);
    return answer;
  }

  delete(kind: RecordKind, name: string, options: { matches?: "end" | "drain" | "refuse" } = {}): Promise<any> {
    const record = this.get(kind, name) as RecordOf<"Fleet">;
    return this.ask(record, { type: "api.delete", writeId: this.newUid(), uid: record.data.meta.uid, ...options });
  }

  /** Under one `requestId` for all its resends, made up if the body has none. */
  sendAllocate(fleet: string, body: object = {}): Promise<any> {
    const parsed = parseAllocationRequest({ requestId: this.newUid(), ...body });
    if (!parsed.ok) throw new Error(parsed.problems.map(formatProblem).join("\n"));
    return this.send(poolAddress("default", fleet), { type: "pool.allocate", request: parsed.request });
  }

  allocate(fleet: string, body: object = {}): Promise<any> {
    return this.settle(this.sendAllocate(fleet, body));
  }

  /** Committed records. */
  get<Kind extends RecordKind>(
    kind: Kind,
    name: string,
    namespace = CLUSTER_WIDE.includes(kind) ? "" : "default",
  ): RecordOf<Kind> | undefined {
    return this.journal.records.get(keyOf({ kind, namespace, name })) as RecordOf<Kind> | undefined;
  }

  all<Kind extends RecordKind>(kind: Kind): RecordOf<Kind>[] {
    return [...this.journal.records.values()].filter((record) => record.kind === kind) as RecordOf<Kind>[];
  }

  servers(filter: { fleet?: string; state?: string; set?: string; host?: string } = {}): RecordOf<"GameServer">[] {
    return this.all("GameServer").filter(
      ({ pool, state, data }) =>
        (filter.fleet ?? pool) === pool &&
        (filter.state ?? state) === state &&
        (filter.set ?? data.set) === data.set &&
        (filter.host ?? data.host) === data.host,
    );
  }

  /** How many servers are in each state. */
  census(fleet?: string): Record<string, number> {
    const counts: Record<string, number> = {};
    for (const { state } of this.servers({ fleet })) counts[state] = (counts[state] ?? 0) + 1;
    return counts;
  }

  /** Waits until the servers are in exactly these states. */
  async untilCensus(wanted: Record<string, number>, fleet?: string, withinMs?: number): Promise<void> {
    const text = (counts: object): string => JSON.stringify(Object.entries(counts).sort());
    await this.until(() => text(this.census(fleet)) === text(wanted), JSON.stringify(wanted), withinMs);
  }
}

/** A small Fleet manifest. `server` is merged into the GameServer's spec, `pod` into its Pod's, `spec` into the Fleet's. */
export function fleet(
  name: string,
  replicas: number,
  parts: { image?: string; server?: object; pod?: object; spec?: object; labels?: object } = {},
): any {
  const pod = { containers: [{ name: "game", image: parts.image ?? "game:1" }], ...parts.pod };
  const server = { ports: [{ name: "default", containerPort: 7654 }], template: { spec: pod }, ...parts.server };
  const template = { metadata: { labels: parts.labels }, spec: server };
  return JSON.parse(
    JSON.stringify({
      apiVersion: "agones.dev/v1",
      kind: "Fleet",
      metadata: { name },
      spec: { replicas, template, ...parts.spec },
    }),
  );
}
