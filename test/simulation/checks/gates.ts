/** gates-hold and own-verdicts-only. What excuses a gate is taken from what the operator did, never from the Fleet's own word. */
import type { FleetData } from "../../../protocol/records/index.js";
import type { World } from "../../support/world.js";
import { currentOf, gatesOf, imageOf, neverReady } from "../fleets.js";
import { ensure } from "../promises.js";

export class GateChecks {
  /** The verbs sent since the template last changed. */
  readonly verbs = new Set<string>();
  /** The revisions that an analysis has asked about. */
  readonly measured = new Set<number>();
  /** When the operator last asked for something. A commit may come much later than the turn that it stores. */
  askedAt = 0;
  private readonly onceStable = new Set<string>();
  private isQuickReturn = false;
  private takenAt = 0;

  constructor(private readonly world: World) {}

  check(was: FleetData, is: FleetData, isNewTemplate: boolean): void {
    const { set, number } = currentOf(is);
    this.onceStable.add(was.stable);
    if (isNewTemplate) this.noteTemplate(was, is);
    ensure(
      is.attempt.fastTrack !== "return" || this.isQuickReturn,
      "gates-hold",
      "a release was fast-tracked for no reason",
    );

    const { run, cause } = is.attempt.abort ?? {};
    if (run && !was.attempt.abort) {
      ensure(imageOf(is.spec.template) === "unsound:1", "own-verdicts-only", `a sound build was aborted: ${cause}`);
      ensure(run.startsWith(`${set}-${number}-`), "own-verdicts-only", `${run} aborted revision ${number}`);
    }
    if (!(isNewTemplate && this.verbs.has("undo --now"))) {
      if (was.active !== set && is.active === set) this.checkSwitch(was, is);
      if (was.stable !== set && is.stable === set && gatesOf(is).postPromotionAnalysis && !this.skipsGates)
        this.checkAnalysed(is);
    }
    if (isNewTemplate) this.verbs.clear();
  }

  private get skipsGates(): boolean {
    return this.isQuickReturn || this.verbs.has("promote --full");
  }

  private noteTemplate(was: FleetData, is: FleetData): void {
    const { set } = currentOf(is);
    const kept = was.revisions.find((each) => each.set === set);
    const isKeptWarm = kept?.scaleDownAt !== undefined || set === was.active;
    const isInReach = isKeptWarm || is.spec.rollbackWindow !== undefined;
    this.isQuickReturn = set === was.stable || (this.onceStable.has(set) && isInReach);
    this.takenAt = this.askedAt;
  }

  private checkSwitch(was: FleetData, is: FleetData): void {
    const image = imageOf(is.spec.template);
    const isEmpty = was.spec.replicas === 0 || is.spec.replicas === 0;
    ensure(!neverReady(image) || isEmpty || was.stable === is.active, "gates-hold", `${image} became active`);
    if (this.skipsGates) return;

    const { prePromotionAnalysis, autoPromotionEnabled, autoPromotionSeconds, steps = [] } = gatesOf(is);
    if (prePromotionAnalysis) this.checkAnalysed(is);
    // It ends a pause, and may skip any step of a canary.
    if (this.verbs.has("promote")) return;
    if (steps.some((step: any) => step.analysis)) this.checkAnalysed(is);
    const pauses = steps.flatMap((step: any) => (step.pause ? (step.pause.duration ?? Infinity) : []));
    const seconds = Math.max(autoPromotionEnabled === false ? Infinity : (autoPromotionSeconds ?? 0), ...pauses);
    ensure(seconds < Infinity, "gates-hold", "the manual gate was passed");
    ensure(this.world.clock.now() >= this.takenAt + seconds * 1000, "own-verdicts-only", "a pause was cut short");
  }

  private checkAnalysed(is: FleetData): void {
    ensure(imageOf(is.spec.template) !== "unsound:1", "gates-hold", "a failed analysis was passed");
    ensure(
      this.measured.has(currentOf(is).number),
      "own-verdicts-only",
      "a gate was passed on another revision's verdict",
    );
  }
}
