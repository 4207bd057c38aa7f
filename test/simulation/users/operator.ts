import type { FleetVerb } from "../../../protocol/messages/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { releaseSeenIn } from "../../../protocol/revisions.js";
import { BUILDS, currentOf, FLEET } from "../fleets.js";
import { ensure } from "../promises.js";
import type { Stage } from "../stage.js";
import type { Api } from "./api.js";

/** Scales the fleet and steers its releases: one thing at a time, as a person would. */
export class Operator {
  private isBusy = false;

  constructor(
    private readonly stage: Stage,
    private readonly api: Api,
  ) {}

  operate(): string {
    if (this.isBusy) return "busy";
    const { world, dice } = this.stage;
    const act = dice.weighted({
      scale: 3,
      template: 4,
      configure: 2,
      promote: 3,
      full: 0.5,
      abort: 1.5,
      retry: 1,
      undo: 1,
      undoNow: 0.3,
      restart: 0.5,
    });
    const image = dice.pick(Object.keys(BUILDS).filter((build) => build !== "final:1"));
    const replicas = dice.int(0, 8);
    if (act === "scale") this.edit((spec) => (spec.replicas = replicas));
    else if (act === "template") this.release(image);
    else if (act === "configure") this.configure(dice.pick(["a", "b", "c"]));
    else if (act === "restart") this.edit((spec) => (spec.restartAt = new Date(world.clock.now()).toISOString()));
    else if (act === "full") this.verb("promote", { full: true });
    else if (act === "undoNow") this.verb("undo", { now: true });
    else this.verb(act);
    return act === "scale" ? `scale ${replicas}` : act === "template" ? image : act;
  }

  release(image: string, replicas?: number): void {
    this.stage.checks.releases.abortedSet = undefined;
    this.edit((spec) => {
      spec.template.spec.template.spec.containers[0].image = image;
      spec.replicas = replicas ?? spec.replicas;
    });
  }

  verb(verb: "promote" | "abort" | "retry" | "undo", options: { full?: boolean; now?: boolean } = {}): void {
    const { world, checks } = this.stage;
    const { releases } = checks;
    releases.gates.verbs.add(options.now ? "undo --now" : options.full ? "promote --full" : verb);
    if (verb !== "abort") releases.abortedSet = undefined;
    this.begin();
    const saw = releases.fleet;
    const aborted = new Set(releases.abortedSets);
    this.api.ask(saw, { type: "fleet.verb", writeId: world.newUid(), verb, ...options }, (answer) => {
      this.isBusy = false;
      if (answer.error?.code === "Internal") throw new Error(`${verb} failed: ${answer.error.message}`);
      if (verb === "abort" && !answer.error) releases.onAbortAnswered(answer.record);
      if (verb === "abort" || answer.error) return;
      const { set, number } = currentOf(answer.record.data);
      ensure(verb !== "undo" || !aborted.has(set), "undo-skips-aborted", `revision ${number} is one`);
      this.repeatLate(saw, { verb, ...options });
    });
  }

  /** A colleague saw the same page, and presses the same button once the release has moved on. */
  private repeatLate({ data: saw }: RecordOf<"Fleet">, verb: Pick<FleetVerb, "verb" | "full" | "now">): void {
    const { world, checks } = this.stage;
    const { fleet } = checks.releases;
    if (fleet?.data.meta.uid !== saw.meta.uid) return;
    const expect = releaseSeenIn(saw.status, saw.spec.paused);
    const { currentRevision, currentStepIndex = 0 } = fleet.data.status;
    const hasStepped = expect.state === "Stepping" && currentStepIndex > expect.step!;
    if (currentRevision === expect.revision && !hasStepped) return;
    this.isBusy = true;
    this.api.ask(fleet, { type: "fleet.verb", writeId: world.newUid(), ...verb, expect }, ({ record }) => {
      this.isBusy = false;
      const seen = `${verb.verb} was taken from a caller who saw ${JSON.stringify(expect)}`;
      ensure(record?.data.meta.uid !== saw.meta.uid, "verbs-act-on-what-was-seen", seen);
    });
  }

  /** Writes the ConfigMap and tells the Fleet, as a gateway does. */
  configure(map: string): void {
    const { world, checks } = this.stage;
    const before = world.get("ConfigMap", "maps")!;
    const fleet = { kind: "Fleet", namespace: "default", name: FLEET } as const;
    checks.releases.abortedSet = undefined;
    this.begin();
    const tell = (): void =>
      this.api.ask(fleet, { type: "fleet.checkConfig" }, ({ error, record }) => {
        if (error && error.code !== "NotFound") return tell();
        this.isBusy = false;
        if (record && (before.data.spec.data as any).map !== map) checks.releases.config.onChangeAnswered(record, map);
      });
    this.api.update(
      before,
      (spec) => (spec.data = { map }),
      ({ error }) => (error ? (this.isBusy = false) : tell()),
    );
  }

  private edit(change: (spec: any) => void): void {
    this.begin();
    this.api.update(this.stage.world.get("Fleet", FLEET)!, change, () => (this.isBusy = false));
  }

  private begin(): void {
    this.isBusy = true;
    this.stage.checks.releases.gates.askedAt = this.stage.world.clock.now();
  }
}
