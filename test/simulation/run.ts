/** One seed picks a cluster, its fleets, what their users do, and what fails. */
import { messageOf } from "../../protocol/errors.js";
import type { World, WorldOptions } from "../support/world.js";
import { checkCalmIsTrue } from "./checks/waits.js";
import { Ending } from "./ending.js";
import { Faults } from "./faults.js";
import {
  ANALYSIS_TEMPLATE,
  autoscaler,
  CONFIG_MAP,
  drawFleet,
  FLEET,
  OTHER_FLEET,
  otherFleet,
  STRATEGIES,
} from "./fleets.js";
import { Machines } from "./machines.js";
import { NoSdk } from "./no-sdk.js";
import { Broken, type Rule } from "./promises.js";
import { setStage, type Stage } from "./stage.js";
import { usersOf } from "./users/index.js";

const STEPS = 48;

/** How a run departs from the product as it ships. */
export interface Tampering extends Pick<WorldOptions, "settings" | "wrapPorts"> {
  prepare?(world: World): void;
}

export class RunFailure extends Error {
  /** Absent if the product threw, or answered with an internal error. */
  readonly rule?: Rule;

  constructor(
    seed: number,
    readonly story: string[],
    cause: unknown,
  ) {
    super(`Seed ${seed}: ${messageOf(cause)}\nReplay it with: npm run simulate -- --from ${seed} --seeds 1`, { cause });
    if (cause instanceof Broken) this.rule = cause.rule;
  }
}

async function play(seed: number, stage: Stage, story: string[]): Promise<void> {
  const { world, dice } = stage;
  await world.until(() => world.isReady, "the cluster to start");
  const beganAt = world.clock.now();
  const tell = (what: string): void => {
    const seconds = ((world.clock.now() - beganAt) / 1000).toFixed(3);
    story.push(`${seconds} [${world.get("Fleet", FLEET)?.state ?? "no fleet"}] ${what}`);
  };

  const manifest = drawFleet(STRATEGIES[seed % STRATEGIES.length]!, dice);
  const autoscaled = [FLEET, OTHER_FLEET].filter(() => dice.chance(0.4));
  tell(`${JSON.stringify({ ...manifest.spec, template: undefined })}, autoscaled: [${autoscaled.join()}]`);
  for (const each of [ANALYSIS_TEMPLATE, CONFIG_MAP, otherFleet(), manifest, ...autoscaled.map(autoscaler)])
    await world.apply(each);

  const users = usersOf(stage);
  const { matchmakers, games, operator, administrators } = users;
  const faults = new Faults(stage);
  const faultiness = dice.pick([0, 1.5, 4]);
  for (let step = 0; step < STEPS; step++) {
    administrators.read();
    const [name, act] = dice.row([
      [6, "allocate", () => matchmakers.allocate()],
      [2, "retry", () => matchmakers.retry()],
      [2, "join as matches call Ready", () => matchmakers.join(games.finishSoon() ?? FLEET)],
      [6, "game", () => games.play()],
      [5, "operate", () => operator.operate()],
      [4, "edit", () => administrators.edit()],
      [1, "delete", () => administrators.deleteServer()],
      [1, "end", () => administrators.endMatch()],
      [0.7, "fleet", () => administrators.deleteOrCreateFleet()],
      [0.8, "host", () => administrators.drain()],
      [faultiness, "fault", () => faults.strike()],
    ]);
    tell(`${name}: ${act()}`);
    await world.advance(dice.pick([0, 1, 3, 20, 150, 600, 1500]));
    checkCalmIsTrue(world);
    stage.checks.releases.config.checkRevisions();
  }
  faults.heal();

  const ending = new Ending(stage, users, beganAt);
  const parts = [
    "awaitAnswers",
    "awaitDrains",
    "openAHost",
    "reachGate",
    "checkStandstill",
    "setClocksForward",
    "outlastOutage",
    "undoPastAbort",
    "converge",
    "checkHostLabels",
    "reserveAtRest",
    "meetMishaps",
    "meetFlood",
    "holdTrial",
    "seeAHostOff",
    "deleteFleets",

    "checkHistory",
  ] as const;
  for (const part of parts) {
    tell(`ending: ${part}`);
    await ending[part](seed);
  }
}

/** A story with a fleet of its own, on a cluster that has nothing else. */
function plotOf(Story: typeof NoSdk | typeof Machines): typeof play {
  return async (seed, stage, story) => {
    const { world } = stage;
    await world.until(() => world.isReady, "the cluster to start");
    const users = usersOf(stage);
    const ending = new Ending(stage, users, world.clock.now());
    await new Story(stage, users, ending).run(story, seed);
    await ending.deleteFleets();
    await ending.checkHistory();
  };
}

async function run(plot: typeof play, seed: number, { settings, wrapPorts, prepare }: Tampering = {}): Promise<void> {
  const stage = setStage(seed, { settings, wrapPorts });
  stage.world.history.losesOneIn = 4;
  prepare?.(stage.world);
  const story: string[] = [];
  try {
    await plot(seed, stage, story);
  } catch (error) {
    throw new RunFailure(seed, story, error);
  }
}

/** Each rejects with a `RunFailure` if a promise is broken. */
export const simulate = (seed: number, tampering?: Tampering): Promise<void> => run(play, seed, tampering);
export const simulateNoSdk = (seed: number, tampering?: Tampering): Promise<void> =>
  run(plotOf(NoSdk), seed, tampering);
export const simulatePool = (seed: number, tampering?: Tampering): Promise<void> =>
  run(plotOf(Machines), seed, tampering);
