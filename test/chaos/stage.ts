/** A cluster with its fleets and matchmakers, on which faults are tried one after another. */
import { deepEqual, equal, ok } from "node:assert/strict";
import type { NatsConnection } from "nats";
import { decodeBatch } from "../../protocol/records/index.js";
import { FLEET_LABEL, type GameServer } from "../../protocol/resources/index.js";
import { subjects } from "../../protocol/subjects.js";
import { createClient } from "../../services/client/index.js";
import { findJournal, readRange } from "../../services/lib/journal/index.js";
import { fleetManifest } from "../support/api.js";
import { EXAMPLE_GAME, gameStatus } from "../support/example-game.js";
import { until } from "../support/wait.js";
import { HOSTS, NODES, PATIENCE, SERVERS, type Cluster } from "./cluster.js";
import { staleWrites, violations, type OwnedBatch } from "./history.js";
import { CONFIG_MAPS, MATCH_LABEL, Traffic, type Matchmaker, type Pace } from "./traffic.js";

export interface Form extends Pace {
  replicas: number;
  /** How long a client goes on with one call. */
  timeoutMs: number;
  /** At least: a flood goes on until a request is refused. */
  floodRequests: number;
  /** How many of those are unanswered at a time. A supervisor queues 8,192. */
  floodOutstanding: number;
}

export const FLEETS = ["arena", "duel", "raid"];
/** Of real games, on the official SDK. */
const REAL_FLEET = "real";
const REAL_REPLICAS = 2;
export const AGONES = "/apis/agones.dev/v1/namespaces/default";

export class Stage {
  traffic!: Traffic;
  readonly manifests = new Map<string, any>();
  private matchmakers: Matchmaker[] = [];
  private insider!: NatsConnection;
  private round = 0;

  constructor(
    readonly cluster: Cluster,
    readonly form: Form,
  ) {}

  async setUp(): Promise<void> {
    const { cluster, form } = this;
    for (const name of [...FLEETS, REAL_FLEET]) {
      const isReal = name === REAL_FLEET;
      const strategy = { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false, scaleDownDelaySeconds: 1 } };
      const manifest = fleetManifest(name, isReal ? REAL_REPLICAS : form.replicas, {
        container: isReal ? { command: EXAMPLE_GAME } : {},
        // A busy machine must not pass for an unhealthy game.
        server: { health: { initialDelaySeconds: 120, periodSeconds: 30 } },
        spec: { scheduling: "Distributed", strategy },
      });
      manifest.spec.template.metadata = { labels: { game: isReal ? "real" : "simulated" } };
      manifest.spec.template.spec.template.spec.nodeSelector = { runtime: isReal ? "process" : "simulated" };
      this.manifests.set(name, manifest);
      equal((await cluster.api("POST", `${AGONES}/fleets`, { body: manifest })).status, 201);
    }
    // The last one searches across fleets, and so goes through a gateway.
    const targets = [...FLEETS.map((fleet) => ({ fleet })), { selectors: [{ matchLabels: { game: "simulated" } }] }];
    for (const target of targets) {
      const client = createClient(await cluster.connectMatchmaker(), { timeoutMs: form.timeoutMs });
      this.matchmakers.push({ client, target });
    }
    this.insider = await cluster.connectInsider();
    await this.settles();
  }

  journalLeader(witness = this.insider): Promise<string> {
    return until(async () => (await findJournal(witness))?.stream.cluster?.leader, "there is a leader", PATIENCE);
  }

  servers(): Promise<GameServer[]> {
    return until(() => this.cluster.list<GameServer>(`${AGONES}/gameservers`), "servers can be listed", PATIENCE);
  }

  /** Runs the fault under traffic, and throws if a promise was broken. */
  async play(fault: (stage: Stage) => Promise<void>): Promise<void> {
    const traffic = (this.traffic = new Traffic(this.cluster, ++this.round, this.matchmakers, this.form));
    try {
      const real = await traffic.allocate({ ...this.matchmakers[0]!, target: { fleet: REAL_FLEET } }, "real");
      const { address, ports } = (await this.servers()).find(
        ({ metadata }) => metadata.name === real.servers[0],
      )!.status!;
      const game = () => gameStatus(ports![0]!.port, address);
      const { pid } = await game();
      const { last_seq: firstSequence } = (await findJournal(this.insider))!.stream.state;

      await traffic.flows();
      await fault(this);
      await traffic.flows();
      await traffic.stop();
      await traffic.replay();
      await this.settles();
      deepEqual(await this.violations(), []);
      deepEqual(staleWrites(await this.batchesSince(firstSequence)), []);
      ok(traffic.written.length > 0, "no write was acknowledged");
      const after = await game();
      deepEqual([after.pid, after.state, after.streamErrors], [pid, "Allocated", 0], "the real match was disturbed");
    } finally {
      await traffic.stop(0).catch(() => {});
    }
    await this.endMatches();
  }

  async violations(): Promise<string[]> {
    const servers = (await this.servers()).map(({ metadata: { name, labels }, status }) => {
      return { name, state: status!.state, requestId: labels?.[MATCH_LABEL] };
    });
    const resources = (await this.cluster.list<GameServer>(CONFIG_MAPS)).map(({ metadata }) => metadata.name);
    return violations(this.traffic, { servers, resources });
  }

  private async batchesSince(from: number): Promise<OwnedBatch[]> {
    const to = (await until(() => findJournal(this.insider), "the journal answers", PATIENCE)).stream.state.last_seq;
    const batches: OwnedBatch[] = [];
    await readRange(this.insider, { subject: subjects.journal, from, to }, ({ subject, data, sequence }) => {
      if (subject !== subjects.journalMarker) batches.push(decodeBatch(data, sequence));
    });
    return batches;
  }

  private async endMatches(): Promise<void> {
    const remove = () => this.cluster.api("DELETE", `${AGONES}/gameservers?labelSelector=${MATCH_LABEL}`);
    await until(async () => (await remove()).status === 200, "the matches are ended", PATIENCE);
    await this.settles();
  }

  /** Waits until the cluster is whole again, and every fleet has converged. */
  private async settles(): Promise<void> {
    const check = async (): Promise<true> => {
      const { replicas = [] } = (await findJournal(this.insider))!.stream.cluster!;
      equal(replicas.filter(({ current }) => current).length, NODES.length - 1, "a NATS node is behind");
      const shards = (await this.cluster.shards()).map(({ status }) => status!);
      for (const server of SERVERS) {
        const served = shards.filter(({ owner, state }) => owner === server && state === "Serving").length;
        equal(served, shards.length / SERVERS.length, `${server} serves ${served} shards`);
      }
      const [servers, hosts] = await Promise.all([this.servers(), this.cluster.hosts()]);
      for (const [name, manifest] of this.manifests) {
        const own = servers.filter(({ metadata }) => metadata.labels?.[FLEET_LABEL] === name);
        expectConverged(name, manifest, own);
      }
      equal(hosts.length, HOSTS.length);
      for (const { metadata, status } of hosts) {
        const recorded = servers.filter((server) => server.status?.nodeName === metadata.name).length;
        const found = `${metadata.name} is ${status!.state}, and runs ${status!.servers} for ${recorded} records`;
        ok(status!.state === "Ready" && status!.servers === recorded, `no-leak: ${found}`);
      }
      return true;
    };
    await until(check, "the cluster has settled", { ...PATIENCE, everyMs: 250 });
  }
}

function expectConverged(name: string, { spec }: any, servers: GameServer[]): void {
  const { image } = spec.template.spec.template.spec.containers[0];
  const held = servers.filter(({ status }) => status?.state === "Allocated").length;
  const free = servers.filter(
    (server) => server.status?.state === "Ready" && server.spec.template.spec.containers[0]!.image === image,
  ).length;
  const found = `${name} has ${servers.length} servers: ${held} held, and ${free} Ready on ${image}`;
  ok(servers.length === Math.max(spec.replicas, held) && held + free === servers.length, `always-converges: ${found}`);
}
