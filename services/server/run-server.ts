import path from "node:path";
import { StadionError } from "../../protocol/errors.js";
import { createLogger, type Logger } from "../lib/log/index.js";
import { daysLeft, tlsFilesIn } from "../lib/pki/index.js";
import { machineName, packageVersion, readJsonFile, runUntilSignalled } from "../lib/system/index.js";
import { connectionOptions, natsAccess, readFlagFile, type NatsOptions } from "../lib/bus/connection.js";
import { SERVER_FILE, type ServerFile } from "./init.js";
import { startServer, type ServerSettings, type RetentionOptions, type Role } from "./server.js";
import { storeSettings, type StoreOptions } from "./store-settings.js";

export interface ServerOptions extends NatsOptions, StoreOptions, RetentionOptions {
  config: string;
  stateDir?: string;
  name?: string;
  roles?: Role[];
  listen: string;
  apiPort: number;
  httpPort: number;
  grpcPort: number;
  tlsCert?: string;
  tlsKey?: string;
  clientCa?: string[];
  natsUser?: string;
  natsPassword?: string;
  replicas?: number;
  logLevel: string;
}

const RENEW_DAYS = 30;
const DAY_MS = 86_400_000;

export type AccessOptions = Pick<ServerOptions, "config" | "stateDir" | "natsUser" | "natsPassword" | "replicas"> &
  NatsOptions;
type JournalAccess = Pick<ServerSettings, "access" | "keys" | "signIn" | "journal" | "adminTokenSha256">;

/** What the server's folder, and the flags for a NATS of one's own, say of the cluster. */
export function journalAccess(options: AccessOptions): JournalAccess {
  const file = readJsonFile<ServerFile>(path.join(options.config, SERVER_FILE));
  if (!file) {
    const remedy = "give --config the folder `server` that `stadion init` made";
    throw new StadionError("NotFound", `there is no ${SERVER_FILE} in ${options.config}: ${remedy}`);
  }
  const hasOwnAccounts = Boolean(options.natsUser ?? options.natsCreds);
  // A NATS with accounts of its own did not get its certificate from `stadion init` either.
  const access = natsAccess(options, {
    servers: file.nats,
    ca: hasOwnAccounts ? undefined : readFlagFile("--config", tlsFilesIn(options.config).caFile),
  });
  const signIn = { ...connectionOptions(access, options), user: options.natsUser, pass: options.natsPassword };
  return {
    access,
    ...(hasOwnAccounts ? { signIn } : { keys: file.keys }),
    journal: { shardCount: file.shards, replicas: options.replicas ?? file.replicas },
    adminTokenSha256: file.adminTokenSha256,
  };
}

export function stateFolder({ config, stateDir }: Pick<ServerOptions, "config" | "stateDir">): string {
  return stateDir ?? path.join(config, "state");
}

function settingsOf(options: ServerOptions): ServerSettings {
  const cluster = journalAccess(options);
  if (Boolean(options.tlsCert) !== Boolean(options.tlsKey)) {
    throw new StadionError("Invalid", "--tls-cert and --tls-key go together: give both, or neither");
  }
  const { certFile, keyFile, caFile } = tlsFilesIn(options.config);
  return {
    ...cluster,
    name: options.name ?? machineName(),
    roles: options.roles?.length ? options.roles : ["supervisor", "gateway"],
    tls: {
      certFile: options.tlsCert ?? certFile,
      keyFile: options.tlsKey ?? keyFile,
      caFile,
      clientCaFiles: options.clientCa,
    },
    listen: { host: options.listen, api: options.apiPort, http: options.httpPort, grpc: options.grpcPort },
    serverFile: path.join(options.config, SERVER_FILE),
    witnessFolder: stateFolder(options),
    targetFlag: `--config ${options.config}`,
    rememberSeconds: options.rememberSeconds,
    purgeSeconds: options.purgeSeconds,
    keepDays: options.keepDays,
    keepAuditDays: options.keepAuditDays,
    historySize: options.historySize,
    store: storeSettings(options),
    dev: false,
    alone: false,
  };
}

function warnOfExpiry(certFile: string, log: Logger): void {
  try {
    const days = daysLeft(readFlagFile("the certificate", certFile));
    if (days < RENEW_DAYS) log.warn({ certFile, days }, "the certificate is near its end: run `stadion init --renew`");
  } catch {
    // The gateway reports a certificate that cannot be read.
  }
}

export function runServer(options: ServerOptions): Promise<never> {
  const settings = settingsOf(options);
  const log = createLogger(settings.name, { level: options.logLevel });
  return runUntilSignalled(async (lifetime) => {
    // It would end the process by default, and service managers send it to ask for a reload, which is automatic.
    process.on("SIGHUP", () => {});
    warnOfExpiry(settings.tls.certFile, log);
    setInterval(() => warnOfExpiry(settings.tls.certFile, log), DAY_MS);
    await startServer(settings, log, lifetime);
    log.info({ version: packageVersion, roles: settings.roles, listen: settings.listen }, "the server is ready");
    lifetime.atEnd(() => log.info("stopping: finishing requests, and handing shards over"));
  });
}
