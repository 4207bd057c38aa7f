import { setTimeout as sleep } from "node:timers/promises";
import { Empty, type NatsConnection } from "nats";
import { subjects } from "../../../protocol/subjects.js";
import { until } from "../../support/wait.js";
import { NODES, PATIENCE } from "../cluster.js";
import type { Stage } from "../stage.js";

/** What a fault measured, beside the longest wait. */
export interface Figures {
  /** The longest time in which NATS itself stored nothing. */
  electionMs?: number;
  note?: string;
}

export interface Fault {
  name: string;
  /** Both need the suite to be isolated. */
  needs?: "partitions" | "small disks";
  /** Only in the long form. */
  isLong?: boolean;
  /** The aim for the longest wait, beyond the election if there is one. */
  aimMs?: number;
  /** Causes the fault, checks what is particular to it, and repairs it. */
  run(stage: Stage): Promise<Figures | void>;
}

const PROBE_EVERY_MS = 20;

/** Appends to the journal through each node, with nothing of Stadion between, and gives the longest gap. */
export async function timeElection({ cluster }: Stage, during: () => Promise<void>): Promise<Figures> {
  const connections = await Promise.all(NODES.map((node) => cluster.connectInsider(node)));
  let [storedAt, electionMs, isOver] = [performance.now(), 0, false];
  const probe = async (nats: NatsConnection) => {
    const reply = await nats.request(subjects.journalMarker, Empty, { timeout: 1000 });
    if (reply.json<{ error?: unknown }>().error) return;
    electionMs = Math.max(electionMs, performance.now() - storedAt);
    storedAt = performance.now();
  };
  const probing = (async () => {
    for (let turn = 0; !isOver; turn++) {
      probe(connections[turn % connections.length]!).catch(() => {});
      await sleep(PROBE_EVERY_MS);
    }
  })();
  try {
    await during();
  } finally {
    isOver = true;
    await probing;
    await Promise.all(connections.map((nats) => nats.close()));
  }
  return { electionMs };
}

/** Waits until other supervisors serve every shard. */
export async function untilReplaced({ cluster }: Stage, supervisor: string): Promise<void> {
  const isReplaced = async () =>
    (await cluster.shards()).every(({ status }) => status?.owner !== supervisor && status?.state === "Serving");
  await until(isReplaced, `${supervisor} is replaced`, PATIENCE);
}
