/** strain-is-contained: one fleet is flooded just ahead of what another fleet's users and games send. */
import { poolAddress } from "../../protocol/addresses.js";
import { subjects } from "../../protocol/subjects.js";
import { Flood } from "../support/world/flood.js";
import { FLEET, OTHER_FLEET, QUEUED_MAX } from "./fleets.js";
import { ensure } from "./promises.js";
import type { Stage } from "./stage.js";

/** A few commits. */
const PROMPT_MS = 50;
const FOR_NOTHING = { selectors: [{ matchLabels: { game: "none" } }] };

/** Sends the flood as the host's report of the crash leaves, so that the report arrives behind it. */
async function crashBehindFlood({ world, dice, checks }: Stage, fleet: string, flood: () => void): Promise<object> {
  const server = dice.pick(world.servers({ fleet, state: "Ready" }));
  if (!server) return (flood(), FOR_NOTHING);
  const { name, data } = server;
  const { intercept } = world.network;
  let isReported = false;
  world.network.intercept = (message) => {
    const isReport = message.subject.startsWith(subjects.fromHost(data.host!, "reports"));
    if (isReported || !isReport || !Buffer.from(message.data).includes(name)) return intercept?.(message);
    isReported = true;
    flood();
  };
  checks.servers.allowEnd(name);
  world.runtimeOf(server).exit(data.meta.uid, 3);
  await world.until(() => isReported, `the report of ${name}'s crash`);
  world.network.intercept = intercept;
  return { selectors: [{ gameServerName: name }] };
}

export async function withstandFlood(stage: Stage): Promise<void> {
  const { world, dice } = stage;
  if (!world.get("Fleet", OTHER_FLEET)) return;
  const [flooded, other] = dice.chance(0.5) ? [FLEET, OTHER_FLEET] : [OTHER_FLEET, FLEET];
  const flood = new Flood(world, subjects.allocateFromFleet("default", flooded), FOR_NOTHING);
  const forTheDead = await crashBehindFlood(stage, other, () => flood.burst(3 * QUEUED_MAX));

  const answers: Record<string, any> = {};
  const asks = {
    matchmaker: world.request(subjects.allocateFromFleet("default", other), forTheDead),
    operator: world.send(world.get("Fleet", other)!, { type: "record.get" }),
    why: world.send(poolAddress("default", flooded), { type: "actor.inspect" }),
  };
  for (const [who, ask] of Object.entries(asks)) void ask.then((answer) => (answers[who] = answer));
  await world.advance(PROMPT_MS);

  const contained = (condition: unknown, seen: string): void =>
    ensure(condition, "strain-is-contained", `while ${flooded} was flooded, ${seen}`);
  for (const who of Object.keys(asks))
    contained(answers[who] && !answers[who].error, `${who} got ${JSON.stringify(answers[who]?.error) ?? "no answer"}`);
  contained(answers.matchmaker.state === "UnAllocated", `the crashed ${answers.matchmaker.gameServerName} was granted`);
  contained(flood.waits.length >= QUEUED_MAX, `only ${flood.waits.length} of its own requests were served`);
  contained(flood.waits.length + flood.busy === flood.sent, "some of its requests had no answer");
  const { refused } = answers.why.overload ?? {};
  ensure(refused === flood.busy, "says-why", `${flooded} refused ${flood.busy} requests, and its pool says ${refused}`);
  await world.advance(1000);
}
