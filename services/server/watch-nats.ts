import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection } from "nats";
import {
  describeExpiry,
  describeNode,
  describeShortage,
  RENEW_WITHIN_MS,
  type Shortage,
} from "../../protocol/cluster-health.js";
import { nodeCertificates } from "../lib/bus/node-certificates.js";
import { STREAM, type NatsHealth } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import { askEveryNode, SERVERS_ACCOUNT } from "../lib/pki/index.js";
import type { Lifetime } from "../lib/system/lifetime.js";
import type { ServerSettings } from "./settings.js";

interface JetStreamReport {
  disabled?: boolean;
  storage?: number;
  config?: { max_storage?: number; store_dir?: string };
  account_details?: { stream_detail?: { name: string; state: { last_seq: number } }[] }[];
}

const ASK_EVERY_MS = 1000;
/** Sooner while one is near its end, so that its renewal shows soon. */
const CERTIFICATES_EVERY_MS = { far: 30_000, near: 3000 };
const DAY_MS = 86_400_000;

/** Keeps `health` up to date, and logs what changes. Resolves once the nodes have been asked for the first time. */
export async function watchNats(
  health: NatsHealth,
  system: NatsConnection | undefined,
  { access, journal }: Pick<ServerSettings, "access" | "journal">,
  log: Logger,
  { signal }: Lifetime,
): Promise<void> {
  let level: Shortage["level"] | undefined;
  const troubles = new Map<string, string | undefined>();
  let warnOfExpiryAt = 0;

  async function askNodes(count?: number): Promise<void> {
    const query = { account: SERVERS_ACCOUNT, streams: true };
    const answers = system ? await askEveryNode<JetStreamReport>(system, "JSZ", query, count).catch(() => []) : [];
    const lastSequences = new Map<string, number>();
    for (const { server, data } of answers) {
      const { max_storage: limitBytes, store_dir: storeDir } = data.config ?? {};
      const store = limitBytes ? { usedBytes: data.storage ?? 0, limitBytes } : undefined;
      health.noteReport({ name: server.name, isDisabled: data.disabled, store, storeDir });
      const replica = data.account_details?.[0]?.stream_detail?.find(({ name }) => name === STREAM);
      if (replica) lastSequences.set(server.name, replica.state.last_seq);
    }
    health.oddReplica.note(lastSequences);
  }

  function logChanges(): void {
    const shortage = health.shortage();
    if (shortage && shortage.level !== level) log.error(describeShortage(shortage).join(": "));
    if (!shortage && level) log.info("the journal has room again");
    level = shortage?.level;
    for (const node of health.nodes()) {
      // The room that it has changes all the time, and a majority's shortage is logged above.
      const trouble = describeNode({ ...node, shortage: undefined })?.join(": ");
      if (trouble && trouble !== troubles.get(node.name)) log.warn(trouble);
      if (!trouble && troubles.get(node.name)) log.info(`the NATS node ${node.name} is up again`);
      troubles.set(node.name, trouble);
    }
  }

  async function followNodes(): Promise<void> {
    while (!signal.aborted) {
      logChanges();
      await Promise.all([askNodes(), sleep(ASK_EVERY_MS, undefined, { ref: false })]);
    }
  }

  async function followCertificates(): Promise<void> {
    while (!signal.aborted) {
      const found = await nodeCertificates(access.servers);
      // A node that is down keeps the certificate that it last showed.
      const kept = health.certificates.filter(({ address }) => !found.some((each) => each.address === address));
      health.certificates = [...found, ...kept];
      const near = health.certificates.find(({ expiresAt }) => expiresAt - Date.now() < RENEW_WITHIN_MS);
      if (near && performance.now() >= warnOfExpiryAt) {
        log.warn(describeExpiry(near, Date.now()).join(": "));
        warnOfExpiryAt = performance.now() + DAY_MS;
      }
      await sleep(CERTIFICATES_EVERY_MS[near ? "near" : "far"], undefined, { ref: false });
    }
  }

  void followCertificates();
  await askNodes(journal.replicas);
  void followNodes();
}
