import { ATTACH_ANNOTATION } from "../../../../protocol/messages/host-keeper.js";
import type { CommandBatch, HostCommand, ServerView } from "../../../../protocol/messages/host-link.js";
import { KEEPER_SILENT, type HostHeartbeat, type SpotNotice } from "../../../../protocol/messages/host-reports.js";
import {
  isHeldView,
  type Fault,
  type KeptServer,
  type ServerFacts,
} from "../../../../protocol/messages/host-runtime.js";
import { hostMismatch } from "../../../../protocol/resources/host-matching.js";
import type { DefaultedGameServerSpec, Labels } from "../../../../protocol/resources/index.js";
import type { HostAbilities } from "../../../../protocol/resources/pod-support.js";
import { refusalOfFields } from "../../../../protocol/resources/pod-verdicts.js";
import type { Cancel, Clock } from "../../../lib/bus/index.js";
import { HostResources, type Capacity } from "./host-resources.js";
import { hasUnseenHold, isAheadOf, isAlive, isRecorded, type HostedServer } from "./hosted-server.js";
import type { PortRanges } from "./port-table.js";
import type { HostSettings, Runtime } from "./runtime.js";
import type { ShardLink } from "./shard-link.js";
import { SpecCache } from "./spec-cache.js";
import { StandingOrders } from "./standing-orders.js";
import { StartPacer } from "./start-pacer.js";

/** How long a port that another program has bound is left alone. */
const FOREIGN_PORT_MS = 10_000;

export interface ServerTableOptions {
  name: string;
  clock: Clock;
  runtime: Runtime;
  portRanges: PortRanges;
  pingPort?: number;
  labels?: Labels;
  /** Absent: no field of a template is refused. */
  abilities?: HostAbilities;
  capacity?: Capacity;
  /** How many games may be starting at once. Default: any number. */
  startingMax?: number;
  /** What is wrong with the host as a whole. Asked for each heartbeat and each start. */
  problem?(): Fault | undefined;
}

type Command<Type> = Extract<HostCommand, { type: Type }>;
type Summary = Pick<HostHeartbeat, "capacity" | "free" | "servers" | "heldServers"> & HostSettings;

/** Applies the shards' commands to a host's servers, and reports what the runtime says of them, each in constant time. */
export class ServerTable {
  private readonly servers = new Map<string, HostedServer>();
  private readonly held = new Set<HostedServer>();
  private readonly unclaimed: Set<string>;
  private readonly specs = new SpecCache();
  private readonly foreignPorts = new Map<number, Cancel>();
  private readonly runtime: Runtime;
  private readonly resources: HostResources;
  private readonly pacer: StartPacer;
  private readonly orders: StandingOrders;
  private aliveCount = 0;
  private isStopped = false;

  constructor(
    private readonly options: ServerTableOptions,
    private readonly linkTo: (shard: number) => ShardLink,
    private readonly announce: () => void,
  ) {
    this.runtime = options.runtime;
    this.resources = new HostResources(options.portRanges, options.capacity ?? {});
    if (options.pingPort) this.resources.ports.reserveForPing(options.pingPort);
    this.pacer = new StartPacer(options.clock, options.startingMax ?? Infinity, (uid) => this.runtime.start(uid));
    const kept = this.runtime.attach({
      changed: (uid, facts) => this.receive(uid, facts),
      portsBusy: (uid, ports) => this.placeElsewhere(uid, ports),
      refused: (uid, fault) => this.refuse(uid, fault),
    });
    this.orders = new StandingOrders(this.runtime, kept.settings);
    this.unclaimed = new Set(kept.unclaimed);
    for (const server of kept.servers) this.restore(server);
    for (const hosted of this.servers.values()) this.follow(hosted);
  }

  summary(): Summary {
    const { resources, aliveCount: servers, held } = this;
    return {
      capacity: resources.capacity(),
      free: resources.free(),
      servers,
      heldServers: held.size,
      ...this.orders.inForce,
    };
  }

  /** No process runs, and the end of each has been recorded. */
  get isEmpty(): boolean {
    return this.servers.size === 0 && this.unclaimed.size === 0;
  }

  setNotice(notice: SpotNotice | undefined): void {
    if (!this.orders.setNotice(notice)) return;
    for (const hosted of [...this.servers.values()].filter(isAlive)) {
      this.showGame(hosted);
      if (hosted.isStopping) this.stopGame(hosted);
    }
    this.announce();
  }

  apply(command: HostCommand, batch: CommandBatch): void {
    if ("view" in command) command.view.era = batch.era;
    switch (command.type) {
      case "recover":
        return this.recover(command, batch);
      case "start":
        return this.start(command, batch);
      case "update":
      case "stop":
        return this.update(command, batch);
      case "forget":
        return this.forget(command.uid, batch.shard);
      case "sync":
        return this.linkTo(batch.shard).sendInventory(command, [...this.unclaimed]);
      case "describe":
        return this.describe(command.uid);
      case "configure":
        this.orders.configure(command);
        return this.announce();
    }
  }

  stop(): void {
    this.isStopped = true;
    this.pacer.stop();
    for (const cancel of this.foreignPorts.values()) cancel();
  }

  private restore({ placement, view, facts }: KeptServer): HostedServer {
    const { server, shard, attempt } = placement;
    const hosted = this.add({ server, shard, attempt, view, viewSequence: -1, placement, facts });
    if (!isAlive(hosted)) return hosted;
    this.resources.restore(placement);
    this.aliveCount++;
    return hosted;
  }

  private recover({ server, attempt, spec, ports, view }: Command<"recover">, batch: CommandBatch): void {
    const { shard } = batch;
    if (this.unclaimed.has(server.uid)) {
      const placement = { server, shard, attempt, spec, ports };
      this.restore({ placement, view, facts: { phase: "running", steps: [] } });
      this.runtime.recover?.(placement, view);
      this.announce();
    }
    this.update({ type: "update", server, view }, batch);
    const hosted = this.servers.get(server.uid);
    if (hosted) this.linkTo(shard).report(hosted);
  }

  private start({ server, attempt, spec, view }: Command<"start">, { shard, sequence }: CommandBatch): void {
    const known = this.servers.get(server.uid);
    if (known && (known.facts.phase !== "refused" || attempt <= known.attempt)) {
      known.attempt = Math.max(known.attempt, attempt);
      if (!isAheadOf(known, view)) this.show(known, view, shard, sequence);
      return this.linkTo(shard).report(known);
    }
    if (known) this.remove(known);
    const facts: HostedServer["facts"] = { phase: "placing", steps: [] };
    this.place(this.add({ server, shard, attempt, view, viewSequence: sequence, facts }), this.specs.share(spec));
  }

  private place(hosted: HostedServer, spec: DefaultedGameServerSpec): void {
    const refusal = this.refusalOf(spec, hosted);
    const claim = refusal ? { refusal } : this.resources.claim(spec);
    this.announce();
    if ("refusal" in claim) return this.close(hosted, "refused", claim.refusal);
    const { server, shard, attempt } = hosted;
    hosted.placement = { server, shard, attempt, spec, ports: claim.ports };
    this.aliveCount++;
    this.runtime.place(hosted.placement, hosted.view);
  }

  private refusalOf(spec: DefaultedGameServerSpec, { server, view: { annotations } }: HostedServer): Fault | undefined {
    const { draining, cordoned, addedLabels } = this.orders.inForce;
    if (draining) return { code: "HostDraining", message: "the host is being drained" };
    if (cordoned) return { code: "HostCordoned", message: "the host is cordoned" };
    // A keeper that is slow to answer is waited for, as a silent host is.
    const problem = this.options.problem?.();
    if (problem && problem.code !== KEEPER_SILENT) return problem;
    const labels = { ...this.options.labels, ...addedLabels };
    const mismatch = hostMismatch(spec.template.spec, { name: this.options.name, labels });
    if (mismatch) return { code: "NodeSelector", message: `this is a host ${mismatch}` };
    return annotations[ATTACH_ANNOTATION] === "true"
      ? undefined
      : refusalOfFields(spec, this.options.abilities, server.namespace);
  }

  private placeElsewhere(uid: string, busyPorts: number[]): void {
    const spec = this.servers.get(uid)?.placement?.spec;
    const hosted = this.unplace(uid);
    if (!hosted || !spec) return;
    for (const port of busyPorts) this.avoid(port);
    if (hosted.isStopping) this.close(hosted, "ended");
    else this.place(hosted, spec);
  }

  private refuse(uid: string, fault: Fault): void {
    const hosted = this.unplace(uid);
    if (hosted?.isStopping) this.close(hosted, "ended");
    else if (hosted) this.close(hosted, "refused", fault);
  }

  /** Frees what was claimed for a server that the runtime did not take. */
  private unplace(uid: string): HostedServer | undefined {
    const hosted = this.servers.get(uid);
    if (this.isStopped || hosted?.facts.phase !== "placing" || !hosted.placement) return undefined;
    this.release(hosted);
    hosted.placement = undefined;
    return hosted;
  }

  private avoid(port: number): void {
    const tryAgain = (): void => {
      this.foreignPorts.delete(port);
      this.resources.ports.clearForeign(port);
    };
    this.resources.ports.markForeign(port);
    this.foreignPorts.get(port)?.();
    this.foreignPorts.set(port, this.options.clock.after(FOREIGN_PORT_MS, tryAgain));
  }

  private update(command: Command<"update" | "stop">, { shard, sequence }: CommandBatch): void {
    const { server, view } = command;
    const hosted = this.servers.get(server.uid);
    // The shard hears of it from the inventory, and sends `recover`.
    if (this.unclaimed.has(server.uid)) return;
    if (!hosted) {
      const facts: HostedServer["facts"] = { phase: "placing", steps: [] };
      const missing = this.add({ server, shard, attempt: 0, view, viewSequence: sequence, facts });
      const fault = { code: "ProcessMissing", message: "the host has no process for this server" };
      return this.close(missing, "ended", command.type === "update" ? fault : undefined);
    }
    // The shard decides again once it has heard what the host knows, which may be that a match is running.
    if (isAheadOf(hosted, view) || (command.type === "stop" && hasUnseenHold(hosted, view)))
      return this.linkTo(shard).report(hosted);
    this.show(hosted, view, shard, sequence);
    if (command.type === "update") return;
    if (hosted.facts.phase === "refused") return this.close(hosted, "ended");
    if (hosted.facts.phase === "ended") return this.linkTo(shard).report(hosted);
    hosted.isStopping = true;
    this.pacer.finish(server.uid);
    this.stopGame(hosted, command.graceSeconds);
  }

  /** A second call can only bring the kill nearer. */
  private stopGame({ server, placement }: HostedServer, graceSeconds?: number): void {
    this.runtime.stop(server.uid, this.orders.graceOf(placement, graceSeconds, this.options.clock.wall()));
  }

  private show(hosted: HostedServer, view: ServerView, shard: number, sequence: number): void {
    // Commands of one journal sequence have no order. Across sequences a lower revision is real: the journal was restored.
    if (sequence === hosted.viewSequence && view.revision < hosted.view.revision) return;
    hosted.view = view;
    hosted.viewSequence = sequence;
    hosted.isOrphan = false;
    this.countHeld(hosted);
    this.showGame(hosted);
    this.linkTo(shard).review(hosted);
  }

  private showGame({ placement, server, view }: HostedServer): void {
    if (placement) this.runtime.show(server.uid, this.orders.shownToGame(view));
  }

  private forget(uid: string, shard: number): void {
    const hosted = this.servers.get(uid);
    if (!hosted || hosted.shard !== shard || isAlive(hosted)) return;
    this.remove(hosted);
    if (hosted.placement) this.runtime.forget(uid);
  }

  private describe(uid: string): void {
    const hosted = this.servers.get(uid);
    if (!hosted) return;
    hosted.isOrphan = isAlive(hosted);
    this.linkTo(hosted.shard).report(hosted);
  }

  private receive(uid: string, facts: ServerFacts): void {
    const hosted = this.servers.get(uid);
    if (this.isStopped || !hosted || !isAlive(hosted)) return;
    if (facts.phase === "ended") this.release(hosted);
    hosted.facts = facts;
    this.follow(hosted);
  }

  /** Acts on a server's present facts. */
  private follow(hosted: HostedServer): void {
    const { facts, server } = hosted;
    hosted.isOrphan &&= isAlive(hosted);
    this.countHeld(hosted);
    if (!isRecorded(hosted)) this.linkTo(hosted.shard).report(hosted);
    if (facts.phase === "ended" || facts.fault || facts.steps.some(({ sdk }) => sdk.call === "ready")) {
      this.pacer.finish(server.uid);
    } else if (facts.phase === "accepted" && !facts.preparing && !hosted.isQueued && !hosted.isStopping) {
      hosted.isQueued = true;
      this.pacer.enqueue(server.uid);
    }
  }

  /** For a server that the runtime does not keep. */
  private close(hosted: HostedServer, phase: "refused" | "ended", fault?: Fault): void {
    hosted.facts = { phase, fault, steps: [] };
    this.follow(hosted);
  }

  private release({ placement }: HostedServer): void {
    if (!placement) return;
    this.resources.release(placement);
    this.aliveCount--;
    this.announce();
  }

  private countHeld(hosted: HostedServer): void {
    if (isAlive(hosted) && isHeldView(hosted.view)) this.held.add(hosted);
    else this.held.delete(hosted);
  }

  private add(hosted: HostedServer): HostedServer {
    this.servers.set(hosted.server.uid, hosted);
    this.unclaimed.delete(hosted.server.uid);
    this.linkTo(hosted.shard).servers.add(hosted);
    return hosted;
  }

  private remove(hosted: HostedServer): void {
    this.servers.delete(hosted.server.uid);
    this.linkTo(hosted.shard).remove(hosted);
  }
}
