import type { HostOrders, ServerView } from "../../../../protocol/messages/host-link.js";
import type { SpotNotice } from "../../../../protocol/messages/host-reports.js";
import type { Placement } from "../../../../protocol/messages/host-runtime.js";
import {
  canonicalJson,
  DEFAULT_GRACE_SECONDS,
  DRAIN_DEADLINE_ANNOTATION,
} from "../../../../protocol/resources/index.js";
import type { HostSettings, Runtime } from "./runtime.js";
import { graceSecondsLeft } from "./spot-times.js";

/** What the Host and the cloud have told this host. It is kept on disk, and holds while the control plane is away. */
export class StandingOrders {
  private kept: HostSettings;

  constructor(
    private readonly runtime: Runtime,
    kept: HostSettings | undefined,
  ) {
    this.kept = { cordoned: false, draining: false, addedLabels: {}, ...kept };
  }

  /** A spot notice is a drain with a deadline, unless the Host has set an earlier one. */
  get inForce(): HostSettings {
    const { kept } = this;
    if (!kept.spotNotice) return kept;
    const { deadline } = kept.spotNotice;
    const isEarlier = Date.parse(kept.drainDeadline ?? "") <= Date.parse(deadline);
    return { ...kept, cordoned: true, draining: true, drainDeadline: isEarlier ? kept.drainDeadline : deadline };
  }

  configure(orders: HostOrders): void {
    const { cordoned, draining, emptying, drainDeadline, retirement, addedLabels = this.kept.addedLabels } = orders;
    this.keep({ cordoned, draining, emptying, drainDeadline, retirement, addedLabels });
  }

  /** True if that is news. */
  setNotice(spotNotice: SpotNotice | undefined): boolean {
    return this.keep({ spotNotice });
  }

  /** A game has only minutes after a notice, so it is told without waiting for its record. */
  shownToGame(view: ServerView): ServerView {
    const deadline = this.kept.spotNotice && this.inForce.drainDeadline;
    return deadline ? { ...view, annotations: { ...view.annotations, [DRAIN_DEADLINE_ANNOTATION]: deadline } } : view;
  }

  /** A spot notice shortens the grace period that was `asked` for, or else the template's. */
  graceOf(placement: Placement | undefined, asked: number | undefined, now: number): number | undefined {
    const left = graceSecondsLeft(this.kept.spotNotice, now);
    const own = asked ?? placement?.spec.template.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
    return left !== undefined && left < own ? left : asked;
  }

  private keep(change: Partial<HostSettings>): boolean {
    const next = { ...this.kept, ...change };
    if (canonicalJson(next) === canonicalJson(this.kept)) return false;
    this.runtime.keepSettings((this.kept = next));
    return true;
  }
}
