/** What matchmakers, games and an operator do during a run. */
import assert from "node:assert/strict";
import { parseAllocationRequest } from "../../protocol/resources/index.js";
import type { World } from "../support/world.js";
import type { Dice } from "./dice.js";
import { BUILDS, FLEET, OTHER_FLEET } from "./fleets.js";
import type { ReleaseChecks } from "./invariants.js";
import type { PromiseChecks } from "./promises.js";

const SELECTORS = {
  ready: [{}],
  preview: [{ matchLabels: { "stadion.dev/role": "preview" } }],
  joinable: [{ gameServerState: "Allocated", counters: { rooms: { minAvailable: 1 } } }, {}],
};

export class Users {
  /** Requests that have no answer yet. */
  open = 0;
  /** A check that failed while an answer was handled. */
  failure: unknown;
  private isOperatorBusy = false;
  private requests = 0;
  private readonly retries: (() => void)[] = [];

  constructor(
    private readonly world: World,
    private readonly dice: Dice,
    private readonly promises: PromiseChecks,
    private readonly releases: ReleaseChecks,
  ) {}

  private track(answer: Promise<any>, check: (answer: any) => void): void {
    this.open++;
    answer
      .then(check)
      .catch((error) => (this.failure ??= error))
      .finally(() => this.open--);
  }

  allocate(): string {
    const { world, dice } = this;
    const wanted = dice.weighted({ ready: 6, preview: 1, joinable: 2 });
    const isSearch = wanted === "ready" && dice.chance(0.3);
    const requestId = `r${++this.requests}`;
    const body = {
      requestId,
      selectors: SELECTORS[wanted],
      metadata: { labels: { wanted, request: requestId } },
      counters: { rooms: { action: "Increment", amount: 1 } },
      waitSeconds: dice.chance(0.2) ? 2 : undefined,
    };
    const stops = [FLEET, OTHER_FLEET].map((pool) => ({ pool, selectors: [0] }));
    const ask = (): void => {
      const { request } = parseAllocationRequest(JSON.parse(JSON.stringify(body))) as any;
      const answer = isSearch
        ? world.send({ kind: "Ticket", namespace: "default", name: requestId }, { type: "ticket.open", request, stops })
        : world.send({ kind: "Pool", namespace: "default", name: FLEET }, { type: "pool.allocate", request });
      this.track(answer, (reply) => {
        this.promises.onAnswer(requestId, isSearch ? "*" : FLEET, reply);
        this.releases.onAnswer(wanted === "preview", reply);
      });
    };
    ask();
    this.retries.push(ask);
    return `${requestId} ${wanted}${isSearch ? " by search" : ""}`;
  }

  retry(): string {
    if (this.retries.length > 0) this.dice.pick(this.retries)();
    return "";
  }

  /** A game acts on what its host shows it, which may be behind the record. */
  play(): string {
    const { dice, promises } = this;
    const { runtime } = dice.pick([...this.world.hosts.values()]);
    const games = runtime.running().filter(({ view }) => ["Ready", "Allocated", "Reserved"].includes(view.state));
    const matches = games.filter(({ view }) => view.state === "Allocated");
    const game = dice.pick(matches.length > 0 && dice.chance(0.6) ? matches : games);
    if (!game) return "no game";
    const { uid, name } = game.placement.server;
    const act = dice.weighted({ shutdown: 4, ready: 3, reserve: 1, crash: 1, unhealthy: 0.5 });
    if (act === "ready" || act === "reserve") {
      promises.freedAt.set(uid, game.view.allocations);
      runtime.call(uid, act === "ready" ? { call: "ready" } : { call: "reserve", seconds: 2 });
    } else {
      promises.endedByGame.add(uid);
      if (act === "shutdown") runtime.call(uid, { call: "shutdown" });
      else if (act === "crash") runtime.exit(uid, 3);
      else runtime.fail(uid);
    }
    return `${name} ${act}`;
  }

  /** One thing at a time, as a person would. */
  operate(): string {
    if (this.isOperatorBusy) return "busy";
    const { dice } = this;
    const act = dice.weighted({
      scale: 3,
      template: 4,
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
    else if (act === "template") this.setImage(image);
    else if (act === "restart") this.edit((spec) => (spec.restartAt = new Date(this.world.clock.now()).toISOString()));
    else if (act === "full") this.verb("promote", { full: true });
    else if (act === "undoNow") this.verb("undo", { now: true });
    else this.verb(act);
    return act === "scale" ? `scale ${replicas}` : act === "template" ? image : act;
  }

  setImage(image: string): void {
    this.releases.abortedSet = undefined;
    this.edit((spec) => (spec.template.spec.template.spec.containers[0].image = image));
  }

  /** Sends the oldest version that no edit has overtaken, as someone who read the Fleet long ago would. */
  edit(change: (spec: any) => void): void {
    const { fleet } = this.releases;
    const spec = structuredClone(fleet.data.spec);
    change(spec);
    const write = {
      type: "api.update",
      writeId: this.world.newUid(),
      uid: fleet.data.meta.uid,
      version: fleet.edited,
      meta: {},
      spec,
    } as const;
    this.whileBusy(this.world.send(fleet, write), (answer) => {
      assert.notEqual(answer.error?.code, "Conflict", "no-false-conflict");
      if (!answer.error) assert.deepEqual(this.releases.fleet.data.spec, spec, "acked-is-kept: a write was lost");
    });
  }

  verb(verb: "promote" | "abort" | "retry" | "undo", options: { full?: boolean; now?: boolean } = {}): void {
    const { releases } = this;
    releases.gates.verbs.add(options.now ? "undo --now" : options.full ? "promote --full" : verb);
    if (verb !== "abort") releases.abortedSet = undefined;
    this.whileBusy(
      this.world.send(releases.fleet, { type: "fleet.verb", writeId: this.world.newUid(), verb, ...options }),
      (answer) => {
        assert.notEqual(answer.error?.code, "Internal", answer.error?.message);
        if (verb === "abort" && !answer.error) releases.onAbortAnswered(answer.record);
      },
    );
  }

  private whileBusy(answer: Promise<any>, check: (answer: any) => void): void {
    this.isOperatorBusy = true;
    this.releases.gates.askedAt = this.world.clock.now();
    this.track(answer, (reply) => {
      this.isOperatorBusy = false;
      check(reply);
    });
  }
}
