/** judged-on-matches: a fleet of its own releases a good build, or one that crashes one match in five, while things fail. */
import { isRewrite, type PendingData } from "../../protocol/records/index.js";
import { fleet } from "../support/world.js";
import { Faults } from "./faults.js";
import { imageOf, SERVER } from "./fleets.js";
import { ensure } from "./promises.js";
import type { Stage } from "./stage.js";
import type { Users } from "./users/index.js";

const TRIAL = "trial";
const MIN_MATCHES = 10;
const ROUNDS_MAX = 400;
const ROUND_MS = 400;
const FAULTY_ROUNDS = 10;
/** A crash comes in a match's first round. */
const MATCH_ROUNDS = 4;

const TEMPLATE = {
  apiVersion: "stadion.dev/v1alpha1",
  kind: "AnalysisTemplate",
  metadata: { name: "few-crashes" },
  spec: { metrics: [{ name: "crashes", provider: { matches: { minMatches: MIN_MATCHES } } }] },
};
const steps = [{ setWeight: 75 }, { analysis: { templates: [{ templateName: "few-crashes" }] } }];
const manifestOf = (image: string) =>
  fleet(TRIAL, 12, { image, server: SERVER, spec: { strategy: { type: "Canary", canary: { steps } } } });

export class Trial {
  /** Records were dropped meanwhile. The pool has counted their matches, and the records cannot show them. */
  private hasGap = false;
  /** By the matches' own records, of the new revision and of both. */
  private readonly ofBuild: Record<string, number> = { Finished: 0, Crashed: 0 };
  private readonly ofFleet: Record<string, number> = {};
  private readonly rounds = new Map<string, number>();
  private flakyMatches = 0;

  constructor(
    private readonly stage: Stage,
    private readonly users: Users,
    private readonly ending: { awaitAnswers(): Promise<void> },
  ) {}

  async run(): Promise<void> {
    const { world, dice } = this.stage;
    const state = (): string => world.get("Fleet", TRIAL)!.state;
    const image = dice.pick(["good:2", "flaky:1"]);
    this.followRecords();
    for (const manifest of [TEMPLATE, manifestOf("good:1"), manifestOf(image)]) await world.apply(manifest);

    const faults = new Faults(this.stage);
    for (let round = 0; !["Stable", "Aborted"].includes(state()); round++) {
      ensure(round < ROUNDS_MAX, "judged-on-matches", `${image} has no verdict after ${JSON.stringify(this.ofBuild)}`);
      if (round < FAULTY_ROUNDS && dice.chance(0.4)) faults.strike();
      if (round === 2 * FAULTY_ROUNDS) faults.heal();
      this.playRound();
      await world.advance(ROUND_MS);
    }
    faults.heal();
    await this.ending.awaitAnswers();
    const [counted, recorded] = [world.get("MatchCounts", TRIAL)?.data.outcomes ?? {}, this.ofFleet].map((counts) =>
      JSON.stringify(Object.entries(counts).sort()),
    );
    ensure(
      counted === recorded || this.hasGap,
      "judged-on-matches",
      `its pool counted ${counted}, and the records show ${recorded}`,
    );
  }

  private followRecords(): void {
    const { world } = this.stage;
    let isJudged = false;
    world.journal.listeners.push((batch) => {
      for (const change of batch.changes) {
        if (change.data === null || isRewrite(change, batch)) continue;
        const entry = change.kind === "PendingMatch" ? (change.data as PendingData).entry : undefined;
        if (entry?.type === "gap") this.hasGap = true;
        if (entry?.type === "match" && entry.match.status.fleet === TRIAL) {
          const { outcome, revision } = entry.match.status;
          for (const counts of revision === 2 ? [this.ofBuild, this.ofFleet] : [this.ofFleet])
            counts[outcome] = (counts[outcome] ?? 0) + 1;
        }
      }
      const run = batch.changes.find((each) => each.kind === "AnalysisRun" && each.name.startsWith(TRIAL));
      const { phase, message } = (run?.data as any)?.status ?? {};
      if (isJudged || (phase !== "Successful" && phase !== "Failed")) return;
      isJudged = true;
      const { Finished = 0, Crashed = 0 } = this.ofBuild;
      // A crash may be stored between the count and the verdict, but a good build has none, and a flaky one has them early.
      const isRight = phase === "Failed" ? Crashed > 0 : Finished >= MIN_MATCHES && Crashed < 2;
      const seen = `a run was ${phase} (${message}) with ${Finished} matches finished and ${Crashed} crashed`;
      ensure(isRight || this.hasGap, "judged-on-matches", seen);
    });
  }

  private playRound(): void {
    const { world, checks, callers } = this.stage;
    const { matchmakers } = this.users;
    while (callers.open < 2) matchmakers.ask(matchmakers.newRequest({ wanted: "ready", fleet: TRIAL }));
    for (const { runtime } of world.hosts.values()) {
      for (const { placement, view } of runtime.running()) {
        const { uid, name, pool } = placement.server;
        if (pool !== TRIAL || view.state !== "Allocated") continue;
        const round = (this.rounds.get(uid) ?? 0) + 1;
        this.rounds.set(uid, round);
        const isFlaky = imageOf(placement) === "flaky:1";
        const crashes = round === 1 && isFlaky && this.flakyMatches++ % 5 === 0;
        if (!crashes && round !== MATCH_ROUNDS) continue;
        checks.servers.allowEnd(name);
        if (crashes) runtime.exit(uid, 3);
        else runtime.call(uid, { call: "shutdown" });
      }
    }
  }
}
