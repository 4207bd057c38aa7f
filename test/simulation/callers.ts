/** The product's own senders of requests, each in a simulated process, and the calls that they have in flight. */
import type { NatsConnection } from "nats";
import { failure } from "../../protocol/errors.js";
import type { AllocationRequest } from "../../protocol/resources/index.js";
import { createClientWith } from "../../services/client/client.js";
import type { StadionClient } from "../../services/client/index.js";
import type { OnHangUp } from "../../services/gateway/allocator/allocator.js";
import { createActorClient, type ActorClient, type SenderPorts } from "../../services/lib/bus/index.js";
import type { World } from "../support/world.js";
import { Process } from "../support/world/clock.js";
import { connectionOf } from "../support/world/connection.js";
import { startAllocator } from "../support/world/gateway.js";

export interface Gateway {
  process: Process;
  /** As a call over REST or gRPC, which fails if the gateway dies. */
  allocate(request: AllocationRequest, onHangUp?: OnHangUp): Promise<unknown>;
  kill(): void;
}

export class Callers {
  /** Calls that have no answer yet. */
  open = 0;
  /** A check that failed while an answer was handled. */
  failure: unknown;
  readonly gateways = new Map<string, Gateway>();
  readonly client: StadionClient;
  /** How a gateway sends the API's reads and writes. */
  readonly actors: ActorClient;
  /** Those of `client` and `actors`. They may be cut off, but are never killed. */
  readonly processes: Process[];

  constructor(
    private readonly world: World,
    gateways: number,
  ) {
    const [matchmaker, api] = [this.connect("matchmaker"), this.connect("api")];
    this.processes = [matchmaker.process, api.process];
    this.client = createClientWith(matchmaker.ports, matchmaker.nats);
    this.actors = createActorClient(api.nats, world.journal.shardCount, "gateway", api.process);
    for (let index = 0; index < gateways; index++) this.startGateway(`gateway-${index}`);
  }

  private connect(name: string): { process: Process; nats: NatsConnection; ports: SenderPorts } {
    const { world } = this;
    const process = new Process(name, world.clock);
    const ports = { clock: process, random: world.random, newUid: () => world.newUid() };
    return { process, nats: connectionOf(process, world.network), ports };
  }

  /** Kills a gateway of that name first. */
  startGateway(name: string): void {
    this.gateways.get(name)?.kill();
    const { process, nats, ports } = this.connect(name);
    const allocator = startAllocator(nats, ports, this.world.journal, this.world.log);
    let hangUp: () => void;
    const died = new Promise((resolve) => (hangUp = () => resolve(failure("Unavailable", "the connection broke"))));
    this.gateways.set(name, {
      process,
      allocate: (request, onHangUp) => Promise.race([died, allocator.allocate("default", request, onHangUp)]),
      kill() {
        process.isDead = true;
        hangUp();
      },
    });
  }

  track<Answer>(answer: Promise<Answer>, check: (answer: Answer) => void = () => {}): void {
    this.open++;
    answer
      .then(check)
      .catch((error) => (this.failure ??= error))
      .finally(() => this.open--);
  }
}
