/** One seed picks a cluster, a fleet, what happens to them, and how the network fails. */
import assert from "node:assert/strict";
import { seededRandom } from "../support/world/clock.js";
import { fleet, World } from "../support/world.js";
import { Dice } from "./dice.js";
import { Faults } from "./faults.js";
import { ANALYSIS_TEMPLATE, BUILDS, drawFleet, FLEET, imageOf, neverReady, OTHER_FLEET, STRATEGIES } from "./fleets.js";
import { ReleaseChecks } from "./invariants.js";
import { PromiseChecks } from "./promises.js";
import { Users } from "./users.js";

const STEPS = 32;
/** The longest crash back-off, and then some. */
const CONVERGE_MS = 150_000;

class Run {
  readonly story: string[] = [];
  private readonly dice: Dice;
  readonly world: World;
  private readonly promises: PromiseChecks;
  private readonly releases: ReleaseChecks;
  private readonly users: Users;

  constructor(private readonly seed: number) {
    const dice = (this.dice = new Dice(seededRandom(seed ^ 0x5eed)));
    this.world = new World({
      seed,
      shards: dice.int(1, 4),
      supervisors: dice.int(1, 3),
      hosts: Array.from({ length: dice.int(1, 3) }, () => ({ portRanges: { default: [7000, 7060] } })),
      settings: { purgeAfterMs: 5000 },
      behaviours: BUILDS,
      observe: (event, { placement, view }) => {
        if (event !== "started") return;
        this.promises.onProcessStarted(placement.server.uid);
        if (placement.server.pool === FLEET) this.releases.onProcessStarted(view.labels["agones.dev/gameserverset"]);
      },
      http: ({ url }) => {
        const revision = Number(url.split("/").at(-1));
        this.releases.gates.measured.add(revision);
        const ok = this.releases.images.get(revision) !== "unsound:1";
        return { status: 200, body: JSON.stringify({ ok }) };
      },
    });
    this.promises = new PromiseChecks(this.world);
    this.releases = new ReleaseChecks(this.world);
    this.users = new Users(this.world, dice, this.promises, this.releases);
    this.world.clock.afterStep = () => {
      if (this.users.failure) throw this.users.failure;
    };
  }

  async play(): Promise<void> {
    const { world, dice, users } = this;
    await world.until(() => world.isReady, "the cluster to start");
    const manifest = drawFleet(STRATEGIES[this.seed % STRATEGIES.length]!, dice);
    this.story.push(JSON.stringify({ ...manifest.spec, template: undefined }));
    await world.apply(ANALYSIS_TEMPLATE);
    await world.apply(fleet(OTHER_FLEET, 2, { image: "good:1" }));
    await world.apply(manifest);

    const faults = new Faults(world, dice, this.promises);
    const acts = {
      allocate: () => users.allocate(),
      retry: () => users.retry(),
      play: () => users.play(),
      operate: () => users.operate(),
      fault: () => faults.strike(),
    };
    const weights = { allocate: 6, retry: 1, play: 5, operate: 4, fault: dice.pick([0, 1, 2.5]) };
    for (let step = 0; step < STEPS; step++) {
      const act = dice.weighted(weights);
      this.story.push(`${world.clock.now() % 1e6} ${act} ${acts[act]()} [${this.releases.fleet.state}]`);
      await world.advance(dice.pick([0, 1, 3, 20, 150, 600, 2000]));
    }
    faults.heal();
    this.story.push(`${world.clock.now() % 1e6} healed`);
    await this.waitFor(() => world.isReady && users.open === 0, "every request to be answered");
    await this.checkStandstill();
    await this.converge();
  }

  /** Looks a few times a second, which is far cheaper than after every step. */
  private async waitFor(condition: () => unknown, what: string, meanwhile = (): void => {}): Promise<void> {
    const giveUpAt = this.world.clock.now() + CONVERGE_MS;
    while (!condition()) {
      const { state, data } = this.releases.fleet;
      assert(
        this.world.clock.now() < giveUpAt,
        `always-converges: waited for ${what}; ${state} (${data.status.message}), ${JSON.stringify(this.world.census(FLEET))}`,
      );
      meanwhile();
      await this.world.advance(250);
    }
  }

  /** What holds while a release waits for a person. */
  private async checkStandstill(): Promise<void> {
    const { world, releases } = this;
    const isStanding = (): boolean => {
      const { state, data } = releases.fleet;
      const step = data.spec.strategy.canary?.steps?.[data.attempt.step ?? -1];
      const isManual = data.spec.strategy.blueGreen?.autoPromotionEnabled === false;
      return (
        state === "Aborted" ||
        (state === "AwaitingPromotion" && isManual) ||
        (state === "Stepping" && JSON.stringify(step) === '{"pause":{}}')
      );
    };
    if (!isStanding()) return;
    const before = releases.snapshot();
    await world.restartControlPlane();
    await world.advance(4000);
    assert.deepEqual(releases.snapshot(), before, "11: a restart changed the release");

    const { data } = releases.fleet;
    if (neverReady(releases.images.get(data.status.activeRevision!)!)) return;
    if (data.spec.strategy.blueGreen)
      await this.waitFor(() => releases.showsOnePool(), "7: the counts to show one pool");
    if (data.attempt.weight) await this.checkCanaryShare(data.attempt.weight);
  }

  private async checkCanaryShare(weight: number): Promise<void> {
    const { world, releases } = this;
    const { active, revisions } = releases.fleet.data;
    const [stable, canary] = [active, revisions.at(-1)!.set];
    const isStocked = (): boolean => [stable, canary].every((set) => world.servers({ set, state: "Ready" }).length > 0);
    const { credit } = world.get("Pool", FLEET)!.data;
    for (let [made, toCanary] = [0, 0]; isStocked() && made < 4;) {
      const { metadata } = await world.allocate(FLEET, { metadata: { labels: { wanted: "ready" } } });
      toCanary += Number(metadata.labels["stadion.dev/role"] === "canary");
      assert.equal(toCanary, Math.floor((credit + ++made * weight) / 100), "8: the canary's share is not exact");
    }
  }

  private async converge(): Promise<void> {
    const { world, releases, users } = this;
    // A strict fleet waits for the matches of the old template, as it should.
    if (releases.fleet.data.spec.strategy.recreate?.strict) {
      for (const { runtime } of world.hosts.values()) {
        for (const { placement } of runtime.running()) {
          this.promises.endedByGame.add(placement.server.uid);
          runtime.call(placement.server.uid, { call: "shutdown" });
        }
      }
    }
    // A shard that has not yet seen the journal return answers Busy, and a person would try again.
    await this.waitFor(
      () => users.open === 0 && imageOf(releases.fleet.data.spec.template) === "final:1",
      "the last template to be taken",
      () => void (users.open === 0 && users.setImage("final:1")),
    );
    const promoteIfPaused = (): void =>
      void (users.open === 0 && releases.fleet.data.status.phase === "Paused" && users.verb("promote"));
    const isOtherFleetFull = (): boolean => {
      const { Ready = 0, Allocated = 0, ...others } = world.census(OTHER_FLEET);
      return Ready === Math.max(0, 2 - Allocated) && Object.keys(others).length === 0;
    };
    const isAtRest = (): boolean => releases.isAtRest() && isOtherFleetFull();
    do {
      await this.waitFor(isAtRest, "13: the fleet to be Healthy and at its size", promoteIfPaused);
      await world.advance(3500);
    } while (!isAtRest());
    this.promises.checkNoLeak();
    await this.waitFor(() => this.promises.showsOnlyPortsInUse(), "no-leak: every port without a server to be free");
  }
}

/** Throws if a promise is broken. `prepare` may sabotage the world, to show that the checks notice. */
export async function simulate(seed: number, prepare?: (world: World) => void): Promise<void> {
  const run = new Run(seed);
  prepare?.(run.world);
  try {
    await run.play();
  } catch (error: any) {
    const replay = `replay with: npm run simulate -- --from ${seed} --seeds 1`;
    throw Object.assign(new Error(`${error.message}\n${replay}`, { cause: error }), {
      story: run.story,
      world: run.world,
    });
  }
}
