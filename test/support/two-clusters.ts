/** Two worlds on one clock. Their gateways call each other in the product's own messages, over a line that tests control. */
import { failure, isFailure } from "../../protocol/errors.js";
import type { AllocationReply } from "../../protocol/messages/index.js";
import { parseAllocationRequest, REGION_LABEL, type AllocationRequest } from "../../protocol/resources/index.js";
import { createClientWith } from "../../services/client/client.js";
import type { StadionClient } from "../../services/client/index.js";
import { createAllocator, type Allocator } from "../../services/gateway/allocator/allocator.js";
import * as wire from "../../services/gateway/allocator/clusters/forwarded.js";
import { acceptGiveBacks } from "../../services/gateway/allocator/clusters/give-back.js";
import { withClusters } from "../../services/gateway/allocator/clusters/index.js";
import type { Transport } from "../../services/gateway/allocator/clusters/links.js";
import { allocatorMethods } from "../../services/gateway/allocator/methods.js";
import { serveNats } from "../../services/gateway/allocator/nats-listener.js";
import { optionsInHeaders } from "../../services/gateway/allocator/wire-call.js";
import { readWireRequest } from "../../services/gateway/allocator/wire.js";
import type { GatewayContext } from "../../services/gateway/context.js";
import { createActorClient } from "../../services/lib/bus/index.js";
import { World, type WorldOptions } from "./world.js";
import { Process, VirtualClock } from "./world/clock.js";
import { connectionOf } from "./world/connection.js";
import { gatewayContext } from "./world/gateway.js";

export type ClusterName = "a" | "b";

export interface LineCall {
  to: ClusterName;
  kind: "allocate" | "giveBack";
}

/** What becomes of one call: how long it takes to arrive, if it does, and whether its answer is lost. */
export type Fate = { afterMs?: number; isLost?: boolean; losesAnswer?: boolean };

const LINE_MS = 40;
const SILENCE = failure("Unavailable", "it did not answer in time");

export function policy(
  cluster: string,
  priority: number,
  parts: { isLocal?: boolean; region?: string; namespace?: string } = {},
): any {
  const { isLocal, region, namespace = "default" } = parts;
  const connectionInfo = { clusterName: cluster, namespace, ...(!isLocal && { allocationEndpoints: [cluster] }) };
  return {
    apiVersion: "multicluster.agones.dev/v1",
    kind: "GameServerAllocationPolicy",
    metadata: { name: cluster, labels: region ? { [REGION_LABEL]: region } : {} },
    spec: { priority, weight: 1, connectionInfo },
  };
}

function parsed(body: object): AllocationRequest {
  const result = parseAllocationRequest(body);
  if (!result.ok) throw new Error(JSON.stringify(result.problems));
  return result.request;
}

export class Cluster {
  readonly gateways = new Map<string, { process: Process; context: GatewayContext; allocator: Allocator }>();
  readonly client: StadionClient;

  constructor(
    readonly name: ClusterName,
    readonly world: World,
    private readonly transportFrom: (process: Process) => Transport,
  ) {
    const { ports, nats } = this.connect("matchmaker");
    this.client = createClientWith(ports, nats);
  }

  private connect(name: string) {
    const { world } = this;
    const process = new Process(name, world.clock);
    const ports = { clock: process, random: world.random, newUid: () => world.newUid() };
    return { process, ports, nats: connectionOf(process, world.network) };
  }

  /** Kills a gateway of that name first. */
  startGateway(name: string): void {
    const { journal, log } = this.world;
    const earlier = this.gateways.get(name);
    if (earlier) earlier.process.isDead = true;
    const { process, ports, nats } = this.connect(name);
    const actors = createActorClient(nats, journal.shardCount, "gateway", process);
    const context = { ...gatewayContext(nats, journal, log), actors };
    const allocator = withClusters(context, createAllocator(context, ports), this.transportFrom(process), process);
    serveNats(context, allocator, process);
    this.gateways.set(name, { process, context, allocator });
  }

  /** Every process of the control plane. */
  get processes(): Process[] {
    return [...this.gateways.values(), ...this.world.supervisors.values()].map(({ process }) => process);
  }
}

export class TwoClusters {
  readonly clock = new VirtualClock();
  readonly a: Cluster;
  readonly b: Cluster;
  fate: (call: LineCall) => Fate | undefined = () => undefined;
  readonly calls: LineCall[] = [];

  constructor(optionsOf: (name: ClusterName) => WorldOptions & { gateways?: number } = () => ({})) {
    [this.a, this.b] = (["a", "b"] as const).map((name, index) => {
      const { gateways = 1, seed = 1, ...options } = optionsOf(name);
      const world = new World({ ...options, seed: 2 * seed + index, clock: this.clock });
      const cluster = new Cluster(name, world, (process) => this.transportFrom(process));
      for (let each = 0; each < gateways; each++) cluster.startGateway(`gateway-${each}`);
      return cluster;
    }) as [Cluster, Cluster];
  }

  get both(): Cluster[] {
    return [this.a, this.b];
  }

  /** Either world's clock runs both, but each notices only its own bugs. */
  async advance(milliseconds: number): Promise<void> {
    await this.a.world.advance(milliseconds);
    await this.b.world.advance(0);
  }

  get isSettled(): boolean {
    return this.both.every(({ world }) => world.all("Debt").length + world.all("Ticket").length === 0);
  }

  private call<Answer>(
    from: Process,
    call: LineCall,
    timeoutMs: number,
    serve: (gateway: { context: GatewayContext; allocator: Allocator }) => Promise<Answer>,
  ): Promise<Answer | typeof SILENCE> {
    this.calls.push(call);
    const { afterMs = LINE_MS, isLost, losesAnswer } = this.fate(call) ?? {};
    const { gateways, world } = this[call.to];
    const gateway = [...gateways.values()][Math.floor(world.random() * gateways.size)]!;
    return new Promise((resolve) => {
      from.after(timeoutMs, () => resolve(SILENCE));
      if (isLost) return;
      const reply = (answer: Answer) => losesAnswer || from.after(LINE_MS, () => resolve(answer));
      gateway.process.after(afterMs, () => void serve(gateway).then(reply));
    });
  }

  private transportFrom(from: Process): Transport {
    const { Allocate } = allocatorMethods();
    return {
      close() {},
      linkTo: ({ endpoints: [endpoint = ""] }) => {
        const to = endpoint[0] as ClusterName;
        return {
          allocate: (namespace, request, timeoutMs) => {
            const bytes = Allocate.requestSerialize(wire.wireRequestOf(namespace, request));
            const headers = wire.headersOf(request);
            return this.call(
              from,
              { to, kind: "allocate" },
              timeoutMs,
              async ({ allocator }): Promise<AllocationReply> => {
                const { spec } = readWireRequest(Allocate.requestDeserialize(bytes), "protobuf");
                const deadline = this.clock.wall() + timeoutMs;
                const body = parsed({ ...spec, ...optionsInHeaders({ headers } as never), deadline });
                const reply = await allocator.allocate(
                  namespace,
                  wire.asForwarded(body, headers[wire.FORWARDED_HEADER]!),
                );
                return isFailure(reply) || reply.state !== "Allocated" ? reply : { ...reply, source: endpoint };
              },
            );
          },
          giveBack: (namespace, debts) =>
            this.call(from, { to, kind: "giveBack" }, 4000, ({ context }) =>
              acceptGiveBacks(context, namespace, wire.readGiveBacks({ namespace, debts }).debts),
            ),
        };
      },
    };
  }
}
