import type { IncomingMessage, ServerResponse } from "node:http";
import type { NatsConnection } from "nats";
import type { ClusterHealth } from "../../protocol/cluster-health.js";
import type { ObservedSupervisor } from "../../protocol/supervisor-metrics.js";
import type { ActorClient, PublicSubjects } from "../lib/bus/index.js";
import type { JournalGuards, JournalInfo } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import type { TlsFiles } from "../lib/pki/index.js";
import type { Access, Identity } from "./access.js";
import type { Collector } from "./collector.js";
import type { ClusterHistory } from "./history/history.js";
import type { CredentialParts } from "./host-pools/credentials.js";
import type { WebhookAddress } from "./host-pools/webhook.js";
import type { Bodies } from "./http/bodies.js";
import type { Entrance } from "./http/entrance.js";
import type { ReadModel } from "./read-model/read-model.js";
import type { Store, StoreSettings } from "./store/index.js";
import type { TlsSource } from "./tls.js";

export interface GatewayOptions extends Partial<JournalGuards> {
  nats: NatsConnection;
  journal: JournalInfo;
  log: Logger;
  tls: TlsFiles;
  /** Port 0 picks a free one. */
  listen: { host: string; api: number; http: number; grpc: number };
  dev: boolean;
  /** An admin token that needs no Credential, so that the first one can be made. */
  adminTokenSha256?: string;
  /** Without it, logs and files stay on their hosts. */
  store?: StoreSettings;
  keepDays?: number;
  /** For the join tokens of HostPools' machines. Absent if NATS has accounts of its own. */
  joining?: CredentialParts["joining"];
  /** Where `dev` serves the provider `local`. */
  localProvider?: WebhookAddress;
  /** The supervisor in the same process, if there is one. */
  supervisor?: ObservedSupervisor;
  /** Absent if no client of NATS is limited by a Credential. */
  publicSubjects?: PublicSubjects;
}

export interface GatewayContext extends Access {
  options: GatewayOptions;
  nats: NatsConnection;
  log: Logger;
  dev: boolean;
  shardCount: number;
  actors: ActorClient;
  model: ReadModel;
  store?: Store;
  collector: Collector;
  history: ClusterHistory;
  tls: TlsSource;
  bodies: Bodies;
  entrance: Entrance;
  /** Of NATS, and of the certificates, this gateway's own among them. */
  health(): ClusterHealth;
  /** Aborted when the gateway begins to stop. */
  stopping: AbortSignal;
  /** Serves the Kubernetes-style API to a caller that the route has authenticated. Never rejects. */
  serveApi(request: IncomingMessage, response: ServerResponse, identity: Identity, url: URL): Promise<void>;
}

export interface Route {
  /** `http` is the plain listener, `api` the one with TLS. Routes on either authenticate for themselves. */
  listeners: ("http" | "api")[];
  /** A whole path, or a test for it. The first route that matches is taken. */
  path: string | ((path: string) => boolean);
  /** Its body may take any time to come, so it has to drop a caller that stalls. */
  takesLongBody?: boolean;
  /** What it throws is answered as a Kubernetes Status. */
  handle(request: IncomingMessage, response: ServerResponse, url: URL): void | Promise<void>;
}

export interface AllocationCreate {
  /** The caller may allocate in this namespace. */
  namespace: string;
  /** Parsed, and not yet validated. */
  body: unknown;
  dryRun: boolean;
  /** The caller asked for every unknown field to be refused. */
  isStrict: boolean;
  request: IncomingMessage;
  /** For headers alone. */
  response: ServerResponse;
  /** Aborted when the caller hangs up. */
  signal: AbortSignal;
}

/** What a part of the gateway adds to it. */
export interface GatewayModule {
  routes?: Route[];
  /** Returns the GameServerAllocation with its status, or throws an `ApiError` or a `StadionError`. */
  createAllocation?(create: AllocationCreate): Promise<object>;
  grpcPort?: number;
  stop?(): void | Promise<void>;
}

export type StartModule = (context: GatewayContext) => GatewayModule | Promise<GatewayModule>;
