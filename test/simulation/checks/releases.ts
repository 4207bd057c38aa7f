/** The invariants of releases, which docs/testing.md lists. */
import { decode } from "../../../protocol/codec.js";
import type { KeptServer } from "../../../protocol/messages/host-runtime.js";
import type { PoolPlan } from "../../../protocol/messages/index.js";
import type { FleetData, RecordOf } from "../../../protocol/records/index.js";
import { FLEET_LABEL, GAME_SERVER_SET_LABEL, ROLE_LABEL, templateIdentity } from "../../../protocol/resources/index.js";
import type { World } from "../../support/world.js";
import { currentOf, FLEET, gatesOf, imageOf, neverReady } from "../fleets.js";
import { ensure } from "../promises.js";
import { ConfigChecks } from "./config.js";
import { GateChecks } from "./gates.js";
import { watch } from "./watch.js";

type Fleet = RecordOf<"Fleet">;

const openSetsOf = ({ sets }: PoolPlan) => sets.filter(({ routing }) => routing.ready === "ordinary");

export class ReleaseChecks {
  /** The image of every revision number that there has been. */
  readonly images = new Map<number, string>();
  readonly gates: GateChecks;
  readonly config: ConfigChecks;
  /** The set whose abort has been answered, until the user moves on. */
  abortedSet: string | undefined;
  /** The sets whose last release was aborted. */
  readonly abortedSets = new Set<string>();
  private pauses = new Set<number>();

  constructor(private readonly world: World) {
    this.gates = new GateChecks(world);
    this.config = new ConfigChecks(world);
    watch(world, "Fleet", (is, was) => is?.name === FLEET && this.checkFleet(was?.data, is));
    watch(world, "Pool", (is) => is?.name === FLEET && is.data.plan && this.checkPlan(is.data.plan));
    // A caller may hear of a grant long after it was made, so these are judged as they are stored.
    watch(
      world,
      "Answer",
      (is) => is?.data.granted && !is.name.startsWith("*/") && this.checkGrant(decode(is.data.granted)),
    );
  }

  get fleet(): Fleet {
    return this.world.get("Fleet", FLEET)!;
  }

  onAnswer(isPreview: boolean, answer: any): void {
    if (answer.state !== "Allocated") return;
    const role = answer.metadata.labels[ROLE_LABEL];
    const seen = `a ${isPreview ? "preview" : "plain"} allocation got a server in the role ${role}`;
    ensure((role === "preview") === isPreview, "preview-is-apart", seen);
  }

  onAbortAnswered({ data }: Fleet): void {
    if (!data.attempt.abort) return;
    this.abortedSet = currentOf(data).set;
    const open = openSetsOf(this.world.get("Pool", FLEET)!.data.plan!);
    ensure(
      open.map(({ name }) => name).join() === data.stable,
      "abort-is-final",
      "it returned before the pool had switched",
    );
    ensure(open[0]!.size.rule === "full", "abort-is-final", "stable is not at its full size");
  }

  onProcessStarted({ view }: KeptServer): void {
    if (!this.fleet?.data.spec.strategy.recreate?.strict) return;
    const set = view.labels[GAME_SERVER_SET_LABEL];
    const other = [...this.world.hosts.values()]
      .flatMap(({ runtime }) => runtime.running())
      .find((game) => game.placement.server.pool === FLEET && game.view.labels[GAME_SERVER_SET_LABEL] !== set);
    ensure(!other, "strict-is-strict", `a server of ${set} started beside ${other?.placement.server.name}`);
  }

  private checkPlan(plan: PoolPlan): void {
    const active = plan.sets.filter(({ routing }) => routing.role === "active");
    ensure(active.length === 1, "one-active-set", `${active.length} sets are active`);
    if (plan.close || !this.fleet?.data.spec.strategy.blueGreen) return;
    const open = openSetsOf(plan)
      .map(({ routing }) => routing.role)
      .join();
    ensure(open === "active", "one-active-set", `Ready servers come from [${open}]`);
  }

  private checkGrant({ metadata, gameServerName }: any): void {
    const { [ROLE_LABEL]: role, [GAME_SERVER_SET_LABEL]: set, [FLEET_LABEL]: fleet, wanted } = metadata.labels;
    if (wanted === "preview") return;
    ensure(set !== this.abortedSet, "abort-is-final", `${gameServerName} was allocated`);
    if (fleet === FLEET && gatesOf(this.fleet.data) && wanted === "ready")
      ensure(role === "active" || role === "canary", "retired-is-closed", `${gameServerName} was allocated as ${role}`);
  }

  private checkFleet(was: FleetData | undefined, { data: is, state }: Fleet): void {
    const current = currentOf(is);
    this.images.set(current.number, imageOf(is.spec.template));
    ensure(
      is.spec.releaseOnConfigChange ||
        new Set(is.revisions.map(({ fingerprint }) => fingerprint)).size === is.revisions.length,
      "revisions-rise",
      "two sets share a template",
    );
    if (is.attempt.abort) this.abortedSets.add(current.set);
    else this.abortedSets.delete(current.set);
    const held = is.status.allocatedReplicas + is.status.reservedReplicas;
    const isUntried = neverReady(imageOf(is.spec.template)) && !current.proven && is.spec.replicas > held;
    ensure(!isUntried || is.status.phase !== "Healthy", "healthy-has-run", `revision ${current.number} was`);
    if (!was || is.meta.deletedAt) return;
    const hasNewValues =
      current.set !== currentOf(was).set && current.config?.[0]?.digest !== currentOf(was).config?.[0]?.digest;
    const isNewTemplate = hasNewValues || templateIdentity(was.spec.template) !== templateIdentity(is.spec.template);
    ensure(
      Math.sign(current.number - currentOf(was).number) === Number(isNewTemplate),
      "revisions-rise",
      `revision ${current.number} followed ${currentOf(was).number}, with ${isNewTemplate ? "a" : "no"} new template`,
    );
    if (gatesOf(is)) this.gates.check(was, is, isNewTemplate);

    const isNewAttempt = isNewTemplate || !is.attempt.abort !== !was.attempt.abort || state === "Stable";
    if (isNewAttempt) this.pauses = new Set();
    if (state === "AwaitingPromotion") this.pauses.add(is.attempt.pausedAt!);
    ensure(this.pauses.size <= 1, "pauses-once", "one attempt paused twice");
    if (isNewAttempt) return;
    const isFastTracked = is.attempt.fastTrack !== was.attempt.fastTrack;
    ensure(
      !was.attempt.checkpoint || is.attempt.checkpoint || isFastTracked,
      "pauses-once",
      "the checkpoint fell back",
    );
    ensure(
      (is.attempt.step ?? Infinity) >= (was.attempt.step ?? 0) || isFastTracked,
      "restart-changes-nothing",
      "a step was taken back",
    );
    const deadlines = (data: FleetData) => [
      data.attempt.abort?.scaleDownAt,
      ...was.revisions.map(({ set }) => data.revisions.find((each) => each.set === set)?.scaleDownAt),
    ];
    const after = deadlines(is);
    deadlines(was).forEach((deadline, index) =>
      ensure(!deadline || !after[index] || deadline === after[index], "restart-changes-nothing", "a deadline moved"),
    );
  }

  waitsForPerson(): boolean {
    const { state, data } = this.fleet;
    const step = data.spec.strategy.canary?.steps?.[data.attempt.step ?? -1];
    const isManual = data.spec.strategy.blueGreen?.autoPromotionEnabled === false;
    return (
      state === "Aborted" ||
      (state === "AwaitingPromotion" && isManual) ||
      (state === "Stepping" && JSON.stringify(step) === '{"pause":{}}')
    );
  }

  /** What is acknowledged of a release, for comparing across a restart. */
  snapshot(): unknown {
    const { state, data } = this.fleet;
    const { checkpoint, step, weight, abort, pausedAt } = data.attempt;
    return {
      state,
      active: data.active,
      stable: data.stable,
      checkpoint,
      step,
      weight,
      abortedAt: abort?.at,
      pausedAt,
    };
  }

  /** While a blue-green release stands still with full pools, the counts are those of one pool. */
  showsOnePool(): boolean {
    const { spec, status } = this.fleet.data;
    const held = this.world
      .servers({ fleet: FLEET })
      .filter(({ state }) => state === "Allocated" || state === "Reserved");
    return status.replicas === Math.max(spec.replicas, held.length);
  }
}
