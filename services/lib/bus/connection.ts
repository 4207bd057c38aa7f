import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { checkServerIdentity, type ConnectionOptions as NodeTlsOptions } from "node:tls";
import {
  credsAuthenticator,
  ErrorCode,
  Events,
  type ConnectionOptions,
  type NatsConnection,
  type TlsOptions,
} from "nats";
import { backOffMs } from "../../../protocol/back-off.js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import type { Logger } from "../log/index.js";
import type { ClusterAccess } from "../pki/index.js";
import { errorCode, type Lifetime } from "../system/index.js";
import { connectNats } from "./nats.js";
import { explainExpiry, findExpired } from "./node-certificates.js";

const BACK_OFF = { firstMs: 50, maxMs: 250 };
/** A cluster that is starting needs about this long for its first election, which is no cause for a warning. */
const QUIET_MS = 8000;
const REMINDER_MS = 30_000;
const LOCKED_OUT_CHECK_MS = 5000;
const FLUSH_MS_MAX = 1000;

export interface NatsOptions {
  nats?: string[];
  natsCa?: string;
  natsCreds?: string;
}

export function readFlagFile(flag: string, file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new StadionError("Invalid", `cannot read ${flag}: ${messageOf(error)}`);
  }
}

function hostNamesIn(addresses: string[] = []): string[] {
  const hosts = addresses.map((address) => address.replace(/:\d+$/, ""));
  return hosts.filter((host) => !isIP(host) && !host.startsWith("[") && host !== "localhost");
}

/** Flags override what a configuration or a join token says. */
export function natsAccess(flags: NatsOptions, known: Partial<ClusterAccess> = {}): ClusterAccess {
  const nodeNames = [...(known.nodeNames ?? []), ...(flags.nats ? hostNamesIn(known.servers) : [])];
  return {
    servers: flags.nats ?? known.servers ?? [],
    ca: flags.natsCa ? readFlagFile("--nats-ca", flags.natsCa) : known.ca,
    nodeNames: nodeNames.length > 0 ? nodeNames : undefined,
  };
}

/** A certificate is right if it is for the address that was dialled, or for one of the cluster's nodes by name. */
function tlsOptions(ca: string, nodeNames: string[] = []): TlsOptions & Pick<NodeTlsOptions, "checkServerIdentity"> {
  return {
    ca,
    checkServerIdentity: (host, certificate) =>
      nodeNames.some((name) => !checkServerIdentity(name, certificate))
        ? undefined
        : checkServerIdentity(host, certificate),
  };
}

export function connectionOptions(
  { servers, ca, nodeNames }: ClusterAccess,
  { natsCreds }: NatsOptions = {},
): ConnectionOptions {
  return {
    servers,
    // With `tls` set, the client refuses a server that offers none.
    ...(ca && { tls: tlsOptions(ca, nodeNames) }),
    ...(natsCreds && { authenticator: credsAuthenticator(Buffer.from(readFlagFile("--nats-creds", natsCreds))) }),
  };
}

export function isRefusal(error: unknown): boolean {
  return errorCode(error) === ErrorCode.AuthorizationViolation;
}

/** Tries until it works or the command stops. A `StadionError` is final; anything else is logged now and then. */
export async function keepTrying<Value>(
  attempt: () => Promise<Value>,
  waitingFor: string,
  log: Logger,
  lifetime: Lifetime,
  backOff = BACK_OFF,
): Promise<Value> {
  let warnAt = performance.now() + QUIET_MS;
  for (let failures = 0; ; await sleep(backOffMs(backOff, failures++))) {
    try {
      return await lifetime.unlessEnded(attempt());
    } catch (error) {
      if (error instanceof StadionError || lifetime.signal.aborted) throw error;
      if (performance.now() < warnAt) continue;
      log.warn(`waiting for ${waitingFor} (${messageOf(error)})`);
      warnAt = performance.now() + REMINDER_MS;
    }
  }
}

/** Looks for an expired certificate for as long as the connection is down, and names it once. */
async function reportLockOut(options: ConnectionOptions, log: Logger, isDown: () => boolean): Promise<void> {
  for (;;) {
    await sleep(LOCKED_OUT_CHECK_MS, undefined, { ref: false });
    const expired = isDown() && (await findExpired(options).catch(() => undefined));
    if (!isDown()) return;
    if (expired) return log.error(`cannot connect to NATS again, as ${expired}`);
  }
}

async function logChanges(
  nats: NatsConnection,
  options: ConnectionOptions,
  log: Logger,
  whenRefused: string,
): Promise<void> {
  let lastError: unknown;
  let changes = 0;
  for await (const { type, data, permissionContext } of nats.status()) {
    const change = type === Events.Disconnect || type === Events.Reconnect ? ++changes : changes;
    if (type === Events.Disconnect) void reportLockOut(options, log, () => changes === change && !nats.isClosed());
    if (type === Events.Disconnect) log.warn({ node: data }, "lost the connection to NATS");
    if (type === Events.Reconnect) log.info({ node: data }, "connected to NATS again");
    if (type === Events.Reconnect) lastError = undefined;
    if (type !== Events.Error || data === lastError) continue;
    lastError = data;
    log.warn(
      { error: data, ...permissionContext },
      data === ErrorCode.AuthorizationViolation ? whenRefused : "NATS reported an error",
    );
  }
}

export interface RefusalHandling {
  /** The message for when NATS refuses the process's credentials. */
  whenRefused: string;
  /** A refusal at the start is a mistake in the set-up, which waiting will not fix. */
  refusalIsFinal: boolean;
}

/** Waits for NATS to be there, logs what happens to the connection, and closes it at the end. */
export async function openNats(
  options: ConnectionOptions,
  { whenRefused, refusalIsFinal }: RefusalHandling,
  log: Logger,
  lifetime: Lifetime,
): Promise<NatsConnection> {
  const where = `NATS at ${[options.servers].flat().join(", ")}`;
  const attempt = (): Promise<NatsConnection> =>
    connectNats(options).catch(async (error: unknown) => {
      const expired = await explainExpiry(options, error);
      if (expired) throw new Error(expired);
      if (!isRefusal(error)) throw error;
      throw refusalIsFinal ? new StadionError("Forbidden", whenRefused) : new Error(whenRefused);
    });
  const nats = await keepTrying(attempt, where, log, lifetime);
  void logChanges(nats, options, log, whenRefused);
  lifetime.atEnd(async () => {
    await Promise.race([nats.flush().catch(() => {}), sleep(FLUSH_MS_MAX)]);
    await nats.close();
  });
  return nats;
}
