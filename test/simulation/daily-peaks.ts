/** Days of players who come and go, served by one autoscaled fleet on one HostPool, with the product's own code. */
import { POOL_LABEL } from "../../protocol/resources/index.js";
import { fleet, World } from "../support/world.js";
import { seededRandom } from "../support/world/clock.js";
import { Cloud, hostPool, requesting } from "../support/world/cloud.js";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const SERVERS_EACH = 16;
const [TROUGH, PEAK] = [80, 400];
/** The sixth and seventh days are busier by this much. */
const WEEKEND = 1.3;
const MATCH_MS = { least: 10 * MINUTE, most: 30 * MINUTE };
const [BOOT_MS, LOAD_MS] = [2 * MINUTE, 10_000];
/** Demand grows from nothing for this long before anything is counted. */
const WARM_UP_MS = HOUR;
export const SETTINGS = { bufferSize: 12, headroom: "8%", scaleDownDelaySeconds: 600 };

export interface Days {
  seed: number;
  /** From 0, the quietest hour of the first day. */
  fromHour?: number;
  hours: number;
  /** Divides every time of the story. The product's own intervals stay, so they weigh this much more. */
  speed?: number;
  settings?: Partial<typeof SETTINGS>;
  onHour?(hour: number, soFar: Tally): void;
}

export interface Tally {
  requests: number;
  served: number;
  machineHours: number;
  /** At each instant, the machines that all the matches asked for would fill. */
  leastMachineHours: number;
  machinesBought: number;
}

/** The matches that would be running, were there no chance. */
function demandAt(time: number): number {
  const swing = (1 - Math.cos((2 * Math.PI * time) / DAY)) / 2;
  return TROUGH + (PEAK * (time % (7 * DAY) >= 5 * DAY ? WEEKEND : 1) - TROUGH) * swing;
}

export async function playDays({ seed, fromHour = 0, hours, speed = 1, settings, onHour }: Days): Promise<Tally> {
  const { bufferSize, headroom, scaleDownDelaySeconds } = { ...SETTINGS, ...settings };
  const world = await World.start({
    seed,
    hosts: [],
    shards: 1,
    behaviours: () => ({ readyMs: LOAD_MS / speed }),
    settings: { purgeAfterMs: 5000 },
  });
  const cloud = Object.assign(new Cloud(world), { bootMs: BOOT_MS / speed });
  cloud.onReturn = (host) => {
    if (world.hosts.get(host)?.runtime.running().length) throw new Error(`${host} was given back with games on it`);
  };
  const host = { cpu: SERVERS_EACH / 2, memory: "32Gi" };
  await world.apply(
    hostPool("eu", { maxHosts: 60, headroom, scaleDownDelaySeconds: Math.round(scaleDownDelaySeconds / speed), host }),
  );
  await world.apply(fleet("arena", 0, requesting("500m", { nodeSelector: { [POOL_LABEL]: "eu" } })));
  await world.apply({
    apiVersion: "autoscaling.agones.dev/v1",
    kind: "FleetAutoscaler",
    metadata: { name: "arena" },
    spec: { fleetName: "arena", policy: { type: "Buffer", buffer: { bufferSize, maxReplicas: 1000 } } },
  });

  const random = seededRandom(seed ^ 0xda7);
  const zeroAt = world.clock.now() + (WARM_UP_MS - fromHour * HOUR) / speed;
  const storyTime = (): number => (world.clock.now() - zeroAt) * speed;
  const counts = { requests: 0, served: 0, leastMs: 0 };
  let [playing, changedAt] = [0, world.clock.now()];
  function notePlaying(change: number): void {
    counts.leastMs += Math.ceil(playing / SERVERS_EACH) * (world.clock.now() - changedAt);
    [playing, changedAt] = [playing + change, world.clock.now()];
  }

  // No request waits or is repeated: it finds a Ready server at once, or it is lost.
  function request(): void {
    const meanGapMs = (MATCH_MS.least + MATCH_MS.most) / 2 / demandAt(storyTime());
    world.clock.after((-Math.log(1 - random()) * meanGapMs) / speed, request);
    const lastsMs = (MATCH_MS.least + random() * (MATCH_MS.most - MATCH_MS.least)) / speed;
    notePlaying(1);
    world.clock.after(lastsMs, () => notePlaying(-1));
    void world.sendAllocate("arena").then(({ gameServerName }) => {
      counts.requests++;
      if (!gameServerName) return;
      counts.served++;
      world.clock.after(lastsMs, () => world.endMatch(gameServerName));
    });
  }
  request();
  await world.advance(WARM_UP_MS / speed);

  notePlaying(0);
  Object.assign(counts, { requests: 0, served: 0, leastMs: 0 });
  const before = { machineMs: cloud.machineMs, bought: cloud.bought.length };
  function tally(): Tally {
    notePlaying(0);
    return {
      requests: counts.requests,
      served: counts.served,
      machineHours: ((cloud.machineMs - before.machineMs) * speed) / HOUR,
      leastMachineHours: (counts.leastMs * speed) / HOUR,
      machinesBought: cloud.bought.length - before.bought,
    };
  }
  for (let hour = 1; hour <= hours; hour++) {
    await world.advance(HOUR / speed);
    onHour?.(hour, tally());
    // The world keeps every event for tests to read, and a week of them would fill the heap.
    world.journal.events.length = 0;
  }
  return tally();
}
