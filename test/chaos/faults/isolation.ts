/** Faults in which a process lives on, out of touch, and comes back with what it believed. */
import { deepEqual, ok } from "node:assert/strict";
import { createInbox } from "nats";
import { FLEET_LABEL } from "../../../protocol/resources/index.js";
import { subjects } from "../../../protocol/subjects.js";
import type { AllocateOptions } from "../../../services/client/index.js";
import { until } from "../../support/wait.js";
import { NODES, PATIENCE, REAL_HOST, SIMULATED_HOSTS } from "../cluster.js";
import { FLEETS, type Stage } from "../stage.js";
import { requestOf } from "../traffic.js";
import { timeElection, untilReplaced, type Fault } from "./fault.js";

const [FLEET] = FLEETS as [string];
const BAITS = 5;

/**
 * NATS keeps a frozen supervisor's subscriptions, so on waking it finds requests that its successor has answered. The
 * typed client would ignore a second answer; these requests hear every one.
 */
async function freeze(stage: Stage): Promise<void> {
  const { cluster, traffic } = stage;
  const [nats, frozen] = [await cluster.connectMatchmaker(), await cluster.ownerOf(FLEET)];
  const inbox = createInbox();
  const answers: { requestId: string; answer: any }[] = [];
  nats.subscribe(`${inbox}.*`, {
    callback(_error, message) {
      // One without a body is NATS' own, when nobody listens.
      if (message.data.length > 0) answers.push({ requestId: message.subject.split(".")[2]!, answer: message.json() });
    },
  });
  const requestIds = Array.from({ length: BAITS }, (_, index) => traffic.idOf(`bait-${index}`));
  const send = (requestId: string) =>
    nats.publish(subjects.allocateFromFleet("default", FLEET), JSON.stringify(requestOf(requestId)), {
      reply: `${inbox}.${requestId}`,
    });

  const { child, output } = cluster.processOf(frozen);
  const logged = output().length;
  child.kill("SIGSTOP");
  try {
    // Only the frozen one gets these copies, and its successor gets them in another order, after other requests.
    requestIds.forEach(send);
    await untilReplaced(stage, frozen);
    await traffic.flows();
    requestIds.toReversed().forEach(send);
    await until(() => answers.length >= BAITS, "the successor has answered", PATIENCE);
  } finally {
    child.kill("SIGCONT");
  }
  await until(() => output().includes("gave up a shard", logged), `${frozen} meets the fence`, PATIENCE);
  await until(async () => (await cluster.ownerOf(FLEET)) === frozen, `${frozen} has its shards again`, PATIENCE);
  await traffic.flows();
  await nats.close();

  for (const [index, requestId] of requestIds.entries()) {
    const match = await traffic.allocate({ ...traffic.matches.at(-1)!, target: { fleet: FLEET } }, `bait-${index}`);
    for (const { answer } of answers.filter((each) => each.requestId === requestId)) {
      if (answer.error?.code !== "Busy") match.servers.push(answer.gameServerName ?? JSON.stringify(answer));
    }
  }
}

async function whileCutOff(stage: Stage, names: string[], meanwhile: () => Promise<unknown>, from?: string[]) {
  const { site } = stage.cluster;
  for (const name of names) site.cutOff(name, from);
  try {
    await meanwhile();
  } finally {
    for (const name of names) site.heal(name);
  }
}

async function untilHostsAre({ cluster }: Stage, state: string, names: string[]): Promise<void> {
  const inState = async () => (await cluster.hosts()).filter(({ status }) => status?.state === state);
  await until(async () => (await inState()).length === names.length, `${names.join(" and ")} are ${state}`, PATIENCE);
}

/** For each fleet, a request that joins one of its matches on the host, and so takes no server. */
function joinsOn(stage: Stage, host: string): Promise<AllocateOptions[]> {
  const find = async () => {
    const held = (await stage.servers()).filter(
      ({ status }) => status?.state === "Allocated" && status.nodeName === host,
    );
    return FLEETS.map((fleet): AllocateOptions => {
      const match = held.find(({ metadata }) => metadata.labels?.[FLEET_LABEL] === fleet);
      ok(match, `${fleet} has none`);
      return { fleet, selectors: [{ gameServerState: "Allocated", gameServerName: match.metadata.name }] };
    });
  };
  return until(find, `every fleet has a match on ${host}`, { ...PATIENCE, everyMs: 250 });
}

async function cutOffHosts(stage: Stage): Promise<void> {
  const names = [SIMULATED_HOSTS[0]!, REAL_HOST];
  const joins = await joinsOn(stage, SIMULATED_HOSTS[0]!);
  const { client } = stage.traffic.matches.at(-1)!;
  await whileCutOff(stage, names, async () => {
    await untilHostsAre(stage, "Silent", names);
    // Each supervisor counts the silence itself, so one that was held up comes to it later than a Host shows it.
    for (const join of joins) {
      const isRefused = async () => JSON.stringify(await client.allocate(join)).includes("on a silent host");
      await until(isRefused, `${join.fleet} counts the host as silent`, PATIENCE);
    }
    await stage.traffic.flows();
    const known = stage.traffic.matches.length;
    await stage.traffic.flows();
    const since = new Set(stage.traffic.matches.slice(known).flatMap(({ servers }) => servers));
    const hosts = (await stage.servers()).filter(({ metadata }) => since.has(metadata.name));
    deepEqual(new Set(hosts.map(({ status }) => status?.nodeName)), new Set([SIMULATED_HOSTS[1]]));
  });
}

async function untilNewLeader(stage: Stage, old: string): Promise<void> {
  const witness = await stage.cluster.connectInsider(NODES.find((node) => node !== old));
  await until(async () => (await stage.journalLeader(witness)) !== old, "another node leads", PATIENCE);
  await witness.close();
}

export const FREEZES: Fault[] = [{ name: "a supervisor frozen until it is replaced, then woken", run: freeze }];

export const PARTITIONS: Fault[] = [
  {
    name: "a supervisor cut off",
    needs: "partitions",
    async run(stage) {
      const owner = await stage.cluster.ownerOf(FLEET);
      await whileCutOff(stage, [owner], () => untilReplaced(stage, owner).then(() => stage.traffic.flows()));
    },
  },
  { name: "two hosts cut off until they are silent", needs: "partitions", run: cutOffHosts },
  {
    name: "a host cut off until its free servers are replaced",
    needs: "partitions",
    isLong: true,
    async run(stage) {
      const [host] = SIMULATED_HOSTS as [string];
      await whileCutOff(stage, [host], async () => {
        await untilHostsAre(stage, "Absent", [host]);
        await stage.traffic.flows();
        const there = async () => (await stage.servers()).filter(({ status }) => status?.nodeName === host);
        await until(async () => (await there()).every(({ status }) => status?.state !== "Ready"), "none is Ready");
        ok((await there()).some(({ status }) => status?.state === "Allocated"));
      });
    },
  },
  {
    name: "the journal's leader cut off",
    needs: "partitions",
    async run(stage) {
      const leader = await stage.journalLeader();
      const meanwhile = () => untilNewLeader(stage, leader).then(() => stage.traffic.flows());
      return timeElection(stage, () => whileCutOff(stage, [leader], meanwhile));
    },
  },
  {
    // Its clients have no reason to leave it, so some are not served until the partition heals.
    name: "the journal's leader cut off from the other nodes only",
    needs: "partitions",
    isLong: true,
    async run(stage) {
      const leader = await stage.journalLeader();
      const peers = NODES.filter((node) => node !== leader);
      await whileCutOff(stage, [leader], () => untilNewLeader(stage, leader), peers);
    },
  },
];
