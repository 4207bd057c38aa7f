import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { encodeBatch, encodeChange, FORMAT_VERSION } from "../../protocol/records/index.js";
import { admit } from "../../protocol/resources/index.js";
import { startGateway, type Gateway, type GatewayContext, type GatewayOptions } from "../../services/gateway/index.js";
import { ensureJournal, natsJournal } from "../../services/lib/journal/index.js";
import { silentLogger } from "../../services/lib/log/index.js";
import { createAuthority, hashToken, tlsFilesIn, writeTlsFiles } from "../../services/lib/pki/index.js";
import { apiClient, fleetManifest } from "./api.js";
import { appendBatch } from "./journal.js";
import { startNats } from "./nats.js";
import { openWatch } from "./watch.js";

export const TOKEN = "the-admin-token";

export function record(kind: string, name: string, data: object, more: object = {}): any {
  const meta = { uid: `uid-${name}`, createdAt: 0, generation: 1, ...(data as any).meta };
  return { kind, namespace: "default", name, state: "", data: { ...data, meta }, version: 0, edited: 0, ...more };
}

export const removal = ({ kind, namespace, name, pool }: any): any => ({
  kind,
  namespace,
  name,
  pool,
  data: null,
  version: 0,
});

export const configMap = (name: string, labels?: object, namespace = "default") =>
  record("ConfigMap", name, { meta: { labels }, spec: { data: { key: "value" } } }, { namespace });

export function set(name: string, role = "active") {
  const { template, scheduling } = (admit(fleetManifest("any", 0)) as any).resource.spec;
  const status = { replicas: 0, readyReplicas: 0, reservedReplicas: 0, allocatedReplicas: 0, shutdownReplicas: 0 };
  const routing = { revision: 1, role, ready: "ordinary", allocated: "ordinary" };
  return record(
    "GameServerSet",
    name,
    { spec: { replicas: 0, scheduling, template }, status, routing },
    { pool: name },
  );
}

export const server = (name: string, setName: string, state = "Ready") =>
  record(
    "GameServer",
    name,
    { set: setName, attempt: 1, revision: 1, lastStep: 0, allocations: 0, since: 0 },
    { state, pool: setName },
  );

/** Gateways on a real NATS with no supervisor: the test writes the journal, so it can make any history. */
export async function startJournalRig() {
  const natsServer = await startNats();
  const nats = await natsServer.connect();
  const journal = await ensureJournal(nats, { shardCount: 8, replicas: 1 });
  const shards = natsJournal(nats, journal);
  const dir = mkdtempSync(path.join(tmpdir(), "stadion-gateway-"));
  const authority = await createAuthority();
  const issueCertificate = (name: string) => writeTlsFiles(dir, authority, name, ["127.0.0.1"]);
  await issueCertificate("first");
  const last = new Map<number, number>();
  const gateways: Gateway[] = [];

  async function append(changes: any[], { shard = 0, ...header }: any = {}): Promise<number> {
    const previous = last.get(shard) ?? 0;
    const whole = {
      format: FORMAT_VERSION,
      shard,
      previous,
      oldest: 1,
      owner: "one",
      ownedSince: 0,
      at: Date.now(),
      ...header,
    };
    const rows = changes.map((change) => encodeChange(change));
    const sequence = await appendBatch(shards, shard, encodeBatch(whole, rows), previous);
    last.set(shard, sequence);
    return sequence;
  }

  async function addGateway(options: Partial<GatewayOptions> = {}) {
    let context!: GatewayContext;
    const gateway = await startGateway(
      {
        nats: options.nats ?? (await natsServer.connect()),
        journal,
        log: silentLogger,
        tls: tlsFilesIn(dir),
        listen: { host: "127.0.0.1", api: 0, http: 0, grpc: 0 },
        dev: true,
        adminTokenSha256: hashToken(TOKEN),
        ...options,
      },
      [(started) => ((context = started), {})],
    );
    gateways.push(gateway);
    const kubeconfig = path.join(dir, `kubeconfig-${gateways.length}`);
    const ca = readFileSync(tlsFilesIn(dir).caFile).toString("base64");
    const cluster = { server: `https://127.0.0.1:${gateway.ports.api}`, "certificate-authority-data": ca };
    writeFileSync(
      kubeconfig,
      JSON.stringify({
        clusters: [{ name: "rig", cluster }],
        users: [{ name: "rig", user: { token: TOKEN } }],
        contexts: [{ name: "rig", context: { cluster: "rig", user: "rig" } }],
        "current-context": "rig",
      }),
    );
    const { api } = apiClient(kubeconfig);
    return {
      ...gateway,
      context,
      kubeconfig,
      api,
      get: async (url: string) => (await api("GET", url)).body,
      names: async (url: string) => (await api("GET", url)).body.items.map((item: any) => item.metadata.name),
      watch: (url: string, watchOptions?: Parameters<typeof openWatch>[2]) => openWatch(kubeconfig, url, watchOptions),
    };
  }

  async function stop(): Promise<void> {
    await Promise.all(gateways.map((gateway) => gateway.stop()));
    await natsServer.stop();
    rmSync(dir, { recursive: true, force: true });
  }

  return { natsServer, nats, dir, authority, append, purge: shards.purge, addGateway, issueCertificate, stop };
}

export type JournalRig = Awaited<ReturnType<typeof startJournalRig>>;
export type RigGateway = Awaited<ReturnType<JournalRig["addGateway"]>>;
