import { deepEqual, equal } from "node:assert/strict";
import { until } from "../../support/wait.js";
import { EVERYTHING, GATEWAY, HOSTS, PATIENCE, REAL_HOST, SERVERS, SIMULATED_HOSTS } from "../cluster.js";
import { AGONES, FLEETS, type Stage } from "../stage.js";
import { timeElection, type Fault } from "./fault.js";

const [FLEET] = FLEETS as [string];

async function killAndRevive({ cluster, traffic }: Stage, ...names: string[]): Promise<void> {
  await cluster.kill(...names);
  await traffic.flows();
  await cluster.start(...names);
}

async function killEverything({ cluster }: Stage): Promise<void> {
  await cluster.kill(...EVERYTHING);
  await cluster.start(...EVERYTHING);
}

/** Releases a new image, with one fault while its servers start and another as it is promoted. */
async function release(stage: Stage, whileStarting: () => Promise<void>, whilePromoting: () => Promise<void>) {
  const { cluster, manifests } = stage;
  const route = `${AGONES}/fleets/${FLEET}`;
  const state = async () => (await cluster.api("GET", route)).body.status.releaseState;
  const untilState = (wanted: string) => until(async () => (await state()) === wanted, `it is ${wanted}`, PATIENCE);
  // As a user would: a gateway that answers 503 does not know whether the write was made.
  const send = (method: string, to: string, body: object) =>
    until(async () => (await cluster.api(method, to, { body })).status !== 503, `${to} is written`, PATIENCE);
  const { spec } = manifests.get(FLEET);
  spec.template.spec.template.spec.containers[0].image += "1";
  await send("PATCH", route, { spec });
  await whileStarting();
  await untilState("AwaitingPromotion");
  await send("POST", `${route}/rollout`, { verb: "promote" });
  await whilePromoting();
  await untilState("Stable");
}

const killOwner = async (stage: Stage) => killAndRevive(stage, await stage.cluster.ownerOf(FLEET));
const killLeader = async (stage: Stage) => killAndRevive(stage, await stage.journalLeader());
const killAgents = (stage: Stage) => killAndRevive(stage, SIMULATED_HOSTS[0]!, REAL_HOST);

export const CRASHES: Fault[] = [
  { name: "kill -9 of a supervisor", aimMs: 3000, run: killOwner },
  { name: "kill -9 of a gateway", run: (stage) => killAndRevive(stage, GATEWAY) },
  { name: "kill -9 of two agents", run: killAgents },
  {
    name: "kill -9 of the journal's leader",
    aimMs: 2000,
    run: (stage) => timeElection(stage, () => killLeader(stage)),
  },
  { name: "kill -9 of everything", isLong: true, run: killEverything },
  {
    name: "kill -9 of a supervisor, then of everything, in a blue-green release",
    run: (stage) =>
      release(
        stage,
        () => killOwner(stage),
        () => killEverything(stage),
      ),
  },
  {
    name: "kill -9 of agents, then of the leader, in a blue-green release",
    isLong: true,
    run: (stage) =>
      release(
        stage,
        () => killAgents(stage),
        () => killLeader(stage),
      ),
  },
];

async function restartInTurn({ cluster, traffic }: Stage, names: string[]): Promise<void> {
  for (const name of names) {
    const [ended] = await cluster.terminate(name);
    equal(ended!.code, 0, `${name} did not stop cleanly`);
    await cluster.start(name);
    await traffic.flows();
  }
  deepEqual(traffic.failures, []);
}

export const RESTARTS: Fault[] = [
  { name: "a planned hand-over", isLong: true, aimMs: 300, run: (stage) => restartInTurn(stage, SERVERS) },
  {
    name: "a rolling restart of every server and agent",
    run: (stage) => restartInTurn(stage, [...SERVERS, GATEWAY, ...HOSTS]),
  },
];
