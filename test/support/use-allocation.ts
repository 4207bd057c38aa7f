import type { NatsConnection } from "nats";
import { beforeAll } from "vitest";
import { createClient, type AllocateOptions, type StadionClient } from "../../services/client/index.js";
import { allocateOverRest, grpcAllocator, inFleet } from "./allocator.js";
import { fleetManifest } from "./dev.js";
import { useDev } from "./use-dev.js";
import { until } from "./wait.js";

const RESOURCES = "/apis/allocation.agones.dev/v1/namespaces/default/gameserverallocations";

/** One simulated `stadion dev` for a test file, and a way to reach each of its allocation routes. */
export function useAllocation() {
  const dev = useDev({ runtime: "simulated", hosts: 2 });
  let nats: NatsConnection;
  let client: StadionClient;
  let grpcClient: ReturnType<typeof grpcAllocator>;

  beforeAll(async () => {
    nats = await dev.connect();
    client = createClient(nats, { timeoutMs: 60_000 });
    grpcClient = grpcAllocator(dev.endpoints.grpc);
    return () => grpcClient.close();
  });

  async function fleet(name: string, replicas: number, { labels = {}, server = {} } = {}) {
    const manifest = fleetManifest(name, replicas, { server });
    manifest.spec.template.metadata = { labels };
    await dev.apply(manifest);
    await dev.untilReady(name, replicas);
    // A fleet of no servers is "ready" before its pool exists.
    await until(async () => (await dev.allocate(name, { deadline: 1 })).state, `${name} has a pool`);
  }

  const scale = (name: string, replicas: number) =>
    dev.api("PATCH", `/apis/agones.dev/v1/namespaces/default/fleets/${name}`, { body: { spec: { replicas } } });
  const allocate = (options: AllocateOptions): Promise<any> => client.allocate(options);
  const send = async (subject: string, body: string | Uint8Array) =>
    (await nats.request(`stadion.v1.allocate.${subject}`, body, { timeout: 60_000 })).data;
  const askGateway = async (body: object): Promise<any> =>
    JSON.parse(Buffer.from(await send("default", JSON.stringify(body))).toString());
  const rest = (body: unknown, headers?: Record<string, string>) => allocateOverRest(dev.endpoints.http, body, headers);
  const create = (spec: object, headers = {}, query = "") =>
    dev.api("POST", RESOURCES + query, {
      body: { apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation", spec },
      headers,
    });
  const allocatedIn = async (name: string) => (await dev.servers({ fleet: name, state: "Allocated" })).length;

  async function untilWaiting(name: string, count: number) {
    const series = `stadion_allocations_waiting{fleet_name="${name}",namespace="default"}`;
    const waiting = async () => {
      const lines = (await (await fetch(`${dev.endpoints.http}/metrics`)).text()).split("\n");
      return Number(lines.find((line) => line.startsWith(series))?.slice(series.length));
    };
    await until(async () => (await waiting()) === count, `${count} requests wait for ${name}`);
  }

  /** Each asks for a server of the fleet, and gives its name if it got one. */
  const routes: Record<string, (fleet: string, id: string, waitSeconds?: number) => Promise<string | undefined>> = {
    "the fleet's subject": async (name, requestId, waitSeconds) =>
      (await dev.allocate(name, { requestId, waitSeconds })).gameServerName,
    "the namespace's subject": async (name, requestId, waitSeconds) =>
      (await askGateway({ selectors: [inFleet(name)], requestId, waitSeconds })).gameServerName,
    "the typed client": async (name, requestId, waitSeconds) =>
      (await allocate({ fleet: name, requestId, waitSeconds })).gameServerName,
    REST: async (name, id, wait) =>
      (await rest({ gameServerSelectors: [inFleet(name)] }, headersOf(id, wait))).body.gameServerName,
    gRPC: async (name, id, wait) =>
      (await grpcClient.allocate({ gameServerSelectors: [inFleet(name)] }, headersOf(id, wait))).gameServerName,
    "the resource": async (name, id, wait) =>
      (await create({ selectors: [inFleet(name)] }, headersOf(id, wait))).body.status.gameServerName,
  };
  const headersOf = (id: string, wait = 0) => ({ "idempotency-key": id, "stadion-wait-seconds": String(wait) });

  const grpc = new Proxy({} as typeof grpcClient, { get: (_target, key: keyof typeof grpcClient) => grpcClient[key] });
  const publish = (subject: string, body: string) => nats.publish(`stadion.v1.allocate.${subject}`, body);
  return {
    dev,
    fleet,
    scale,
    allocate,
    send,
    publish,
    askGateway,
    rest,
    grpc,
    create,
    routes,
    allocatedIn,
    untilWaiting,
  };
}
