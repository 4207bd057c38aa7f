/** Checks what releases guarantee. The numbers are those of the list in docs/testing.md. */
import assert from "node:assert/strict";
import { isHeld } from "../../actors/game-server/states.js";
import { keyOf } from "../../protocol/addresses.js";
import { isRewrite, type Batch, type FleetData, type RecordOf } from "../../protocol/records/index.js";
import { templateIdentity } from "../../protocol/resources/index.js";
import type { World } from "../support/world.js";
import { currentOf, FLEET, gatesOf, imageOf } from "./fleets.js";
import { GateChecks } from "./gates.js";
import { grantIn } from "./promises.js";

type Fleet = RecordOf<"Fleet">;

export class ReleaseChecks {
  /** The image of every revision number that there has been. */
  readonly images = new Map<number, string>();
  readonly gates: GateChecks;
  /** The set whose abort has been answered, until the user moves on. */
  abortedSet: string | undefined;
  private pauses = new Set<number>();

  constructor(private readonly world: World) {
    this.gates = new GateChecks(world);
    world.journal.listeners.push((batch) => this.onBatch(batch));
  }

  get fleet(): Fleet {
    return this.world.get("Fleet", FLEET)!;
  }

  onAnswer(isPreview: boolean, answer: any): void {
    if (answer.state !== "Allocated") return;
    const role = answer.metadata.labels["stadion.dev/role"];
    assert.equal(
      role === "preview",
      isPreview,
      `3: a ${isPreview ? "preview" : "plain"} allocation got a server in the role ${role}`,
    );
  }

  onAbortAnswered({ data }: Fleet): void {
    if (!data.attempt.abort) return;
    this.abortedSet = currentOf(data).set;
    const { plan } = this.world.get("Pool", FLEET)!.data;
    const open = plan!.sets.filter(({ routing }) => routing.ready === "ordinary");
    assert.deepEqual(
      open.map(({ name }) => name),
      [data.stable],
      "5: abort was answered before the pool had switched",
    );
    assert.equal(open[0]!.size.rule, "full", "5: stable is not at its full size after an abort");
  }

  onProcessStarted(setName: string | undefined): void {
    if (!this.fleet?.data.spec.strategy.recreate?.strict) return;
    const others = [...this.world.hosts.values()].flatMap(({ runtime }) => runtime.running());
    const sets = others
      .filter(({ placement }) => placement.server.pool === FLEET)
      .map(({ view }) => view.labels["agones.dev/gameserverset"]);
    assert(
      sets.every((set) => set === setName),
      `strict: ${setName} started beside ${sets.join()}`,
    );
  }

  private onBatch(batch: Batch): void {
    for (const change of batch.changes) {
      if (change.data === null || isRewrite(change, batch)) continue;
      const before = this.world.journal.records.get(keyOf(change));
      if (change.kind === "Fleet" && change.name === FLEET)
        this.checkFleet((before as Fleet | undefined)?.data, change);
      if (change.kind === "Pool" && change.name === FLEET && change.data.plan) {
        const { sets } = change.data.plan;
        assert.equal(
          sets.filter(({ routing }) => routing.role === "active").length,
          1,
          "2: not exactly one active set",
        );
        const open = sets.filter(({ routing }) => routing.ready === "ordinary");
        if (this.fleet?.data.spec.strategy.blueGreen)
          assert.deepEqual(
            open.map(({ routing }) => routing.role),
            ["active"],
            "2",
          );
      }
      if (change.kind === "Answer" && change.data.granted && !change.name.startsWith("*/"))
        this.checkGrant(grantIn(change));
    }
  }

  private checkGrant({ metadata, gameServerName }: any): void {
    const { "stadion.dev/role": role, "agones.dev/gameserverset": set, wanted } = metadata.labels;
    if (wanted === "preview") return;
    assert.notEqual(set, this.abortedSet, `5: ${gameServerName} of the aborted revision was allocated`);
    const isGated = metadata.labels["agones.dev/fleet"] === FLEET && gatesOf(this.fleet.data);
    if (isGated && wanted === "ready")
      assert(role === "active" || role === "canary", `6: a Ready server in the role ${role} was allocated`);
  }

  private checkFleet(was: FleetData | undefined, { data: is, state }: Fleet): void {
    const current = currentOf(is);
    this.images.set(current.number, imageOf(is.spec.template));
    assert.equal(
      new Set(is.revisions.map(({ fingerprint }) => fingerprint)).size,
      is.revisions.length,
      "9: two sets share a template",
    );
    if (!was) return;
    const isNewTemplate = templateIdentity(was.spec.template) !== templateIdentity(is.spec.template);
    assert.equal(
      Math.sign(current.number - currentOf(was).number),
      Number(isNewTemplate),
      "9: revisions follow templates, and only rise",
    );
    if (gatesOf(is)) this.gates.check(was, is, isNewTemplate);

    const isNewAttempt = isNewTemplate || !is.attempt.abort !== !was.attempt.abort || state === "Stable";
    if (isNewAttempt) this.pauses = new Set();
    if (state === "AwaitingPromotion") this.pauses.add(is.attempt.pausedAt!);
    assert(this.pauses.size <= 1, "10: one attempt paused twice");
    if (isNewAttempt) return;
    const isFastTracked = is.attempt.fastTrack !== was.attempt.fastTrack;
    assert(!was.attempt.checkpoint || is.attempt.checkpoint || isFastTracked, "10: the checkpoint fell back");
    assert((is.attempt.step ?? Infinity) >= (was.attempt.step ?? 0) || isFastTracked, "11: a step was taken back");
    const deadlines = (data: FleetData) => [
      data.attempt.abort?.scaleDownAt,
      ...was.revisions.map(({ set }) => data.revisions.find((each) => each.set === set)?.scaleDownAt),
    ];
    const after = deadlines(is);
    deadlines(was).forEach((deadline, index) =>
      assert(!deadline || !after[index] || deadline === after[index], "11: a deadline moved"),
    );
  }

  /** What is acknowledged of a release, for comparing across a restart. */
  snapshot(): unknown {
    const { state, data } = this.fleet;
    const { stage, checkpoint, step, weight, abort, pausedAt } = data.attempt;
    return {
      state,
      active: data.active,
      stable: data.stable,
      stage,
      checkpoint,
      step,
      weight,
      abortedAt: abort?.at,
      pausedAt,
    };
  }

  /** 7: while a blue-green release stands still with full pools, the counts are those of one pool. */
  showsOnePool(): boolean {
    const { spec, status } = this.fleet.data;
    const held = this.world.servers({ fleet: FLEET }).filter(({ state }) => isHeld(state)).length;
    return status.replicas === Math.max(spec.replicas, held);
  }

  /** 6 and 13. */
  isAtRest(): boolean {
    const { state, data } = this.fleet;
    const servers = this.world.servers({ fleet: FLEET });
    const free = servers.filter((server) => !isHeld(server.state));
    return (
      state === "Stable" &&
      data.status.phase === "Healthy" &&
      free.length === Math.max(0, data.spec.replicas - (servers.length - free.length)) &&
      free.every((server) => server.state === "Ready" && server.data.set === currentOf(data).set) &&
      this.showsOnePool()
    );
  }
}
