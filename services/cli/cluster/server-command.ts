import path from "node:path";
import { StadionError } from "../../../protocol/errors.js";
import { createLogger, type Logger } from "../../log/index.js";
import { daysLeft, tlsFilesIn } from "../../security/index.js";
import { packageVersion, readJsonFile } from "../../system/index.js";
import { connectionOptions, natsAccess, readFlagFile } from "./connection.js";
import { machineName } from "./host-settings.js";
import { SERVER_FILE, type ServerFile } from "./init.js";
import { runUntilSignalled } from "./lifetime.js";
import type { ServerOptions } from "./options.js";
import { startServer, type ServerSettings } from "./server.js";

const RENEW_DAYS = 30;
const DAY_MS = 86_400_000;

function settingsOf(options: ServerOptions): ServerSettings {
  const file = readJsonFile<ServerFile>(path.join(options.config, SERVER_FILE));
  if (!file) {
    const remedy = "give --config the folder `server` that `stadion init` made";
    throw new StadionError("NotFound", `there is no ${SERVER_FILE} in ${options.config}: ${remedy}`);
  }
  if (Boolean(options.tlsCert) !== Boolean(options.tlsKey)) {
    throw new StadionError("Invalid", "--tls-cert and --tls-key go together: give both, or neither");
  }
  const { certFile, keyFile, caFile } = tlsFilesIn(options.config);
  const hasOwnAccounts = Boolean(options.natsUser ?? options.natsCreds);
  // A NATS with accounts of its own did not get its certificate from `stadion init` either.
  const access = natsAccess(options, {
    servers: file.nats,
    ca: hasOwnAccounts ? undefined : readFlagFile("--config", caFile),
  });
  const signIn = { ...connectionOptions(access, options), user: options.natsUser, pass: options.natsPassword };
  return {
    name: options.name ?? machineName(),
    roles: options.roles?.length ? options.roles : ["supervisor", "gateway"],
    access,
    ...(hasOwnAccounts ? { signIn } : { keys: file.keys }),
    journal: { shardCount: file.shards, replicas: options.replicas ?? file.replicas },
    tls: {
      certFile: options.tlsCert ?? certFile,
      keyFile: options.tlsKey ?? keyFile,
      caFile,
      clientCaFiles: options.clientCa,
    },
    listen: { host: options.listen, api: options.apiPort, http: options.httpPort, grpc: options.grpcPort },
    adminTokenSha256: file.adminTokenSha256,
    rememberSeconds: options.rememberSeconds,
    purgeSeconds: options.purgeSeconds,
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
    // It would end the process by default, and service managers send it to ask for a reload, which needs no asking.
    process.on("SIGHUP", () => {});
    warnOfExpiry(settings.tls.certFile, log);
    setInterval(() => warnOfExpiry(settings.tls.certFile, log), DAY_MS);
    await startServer(settings, log, lifetime);
    log.info({ version: packageVersion, roles: settings.roles, listen: settings.listen }, "the server is ready");
    lifetime.atEnd(() => log.info("stopping: finishing requests, and handing shards over"));
  });
}
