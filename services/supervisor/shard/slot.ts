import { createActor, type Actor } from "xstate";
import { shardChart, type ShardEvent } from "../../../actors/shard/chart.js";
import { shardAddress } from "../../../protocol/addresses.js";
import { messageOf } from "../../../protocol/errors.js";
import type { Inspection } from "../../../protocol/messages/index.js";
import type { Cancel } from "../../lib/bus/index.js";
import { transitionOf, withStep, type Step } from "../runtime/history.js";
import { innermostState } from "../runtime/live-actors.js";
import { loadLedger } from "../commit/loader.js";
import { RunningShard, type ShardSurroundings } from "./running-shard.js";
import { FencedError, Writer } from "../commit/writer.js";

export type SlotState = "Elsewhere" | "Fencing" | "Loading" | "Serving" | "HandingOver" | "BackingOff";

const BACK_OFF_MS = { first: 100, most: 1000 };
/** A hand-over that cannot commit gives up: nothing that it leaves unanswered was acknowledged. */
const HAND_OVER_MS_MAX = 2000;

interface Tenure {
  writer: Writer;
  oldest: number;
  running?: RunningShard;
}

/** One shard as one supervisor sees it: the shard's lifecycle actor, and the actions that its chart names. */
export class ShardSlot {
  state: SlotState = "Elsewhere";
  private readonly actor: Actor<typeof shardChart>;
  private tenure: Tenure | undefined;
  private history: Step[] | undefined;
  private cancelTimer: Cancel | undefined;

  constructor(
    readonly shard: number,
    private readonly around: ShardSurroundings,
    private readonly changed: () => void,
  ) {
    const actions = {
      appendFence: () => this.appendFence(),
      readJournal: () => this.readJournal(),
      subscribe: () => this.running?.serve(),
      finishAndCommit: () => this.finishAndCommit(),
      dropAllMemory: () => this.dropAllMemory(),
      startBackOff: ({ context }: { context: { setbacks: number } }) => this.startBackOff(context.setbacks),
    };
    this.actor = createActor(shardChart.provide({ actions }), { input: { shard, setbacks: 0 } });
    this.actor.subscribe({
      error: (error) => around.ports.log.fatal({ err: error, shard }, "a shard's lifecycle failed"),
    });
    this.actor.start();
  }

  get running(): RunningShard | undefined {
    return this.tenure?.running;
  }

  get isClaimed(): boolean {
    return this.tenure !== undefined;
  }

  send(event: ShardEvent): void {
    const { clock, observer } = this.around.ports;
    const from = this.state;
    this.actor.send(event);
    const to = (this.state = innermostState(this.actor.getSnapshot().value) as SlotState);
    if (to === from) return;
    const reason = event.type === "shard.lost" ? event.problem : undefined;
    this.history = withStep(
      this.history,
      { at: clock.now(), event: event.type, sender: "supervisor", from, to, reason },
      "Shard",
    );
    if (to === "Serving") observer?.shardMoved?.("taken");
    else if (from === "Serving") observer?.shardMoved?.(to === "HandingOver" ? "released" : "lost");
    this.changed();
  }

  stop(): void {
    this.dropAllMemory();
    this.actor.stop();
  }

  private inspect(): Inspection {
    const history = (this.history ?? []).map((step) => transitionOf(shardAddress(this.shard), step));
    const context = {
      ...this.actor.getSnapshot().context,
      sequence: this.tenure?.writer.sequence,
      records: this.running?.store.entries.size,
    };
    return { owner: this.around.settings.name, shard: this.shard, state: this.state, context, history };
  }

  /** Sends `then` when the work is done, unless the tenure has ended meanwhile. */
  private during(tenure: Tenure, work: Promise<void>, then: ShardEvent): void {
    work.then(() => this.tenure === tenure && this.send(then)).catch((error: unknown) => this.lose(tenure, error));
  }

  private lose(tenure: Tenure, error: unknown): void {
    if (this.tenure !== tenure) return;
    const { log } = this.around.ports;
    if (error instanceof FencedError) log.warn({ shard: this.shard }, `gave up a shard: ${error.message}`);
    else
      log.error(
        { shard: this.shard, err: error instanceof TypeError || this.state === "Serving" ? error : undefined },
        `could not run a shard: ${messageOf(error)}`,
      );
    this.send({ type: "shard.lost", problem: messageOf(error) });
  }

  private appendFence(): void {
    const { settings, ports } = this.around;
    const tenure: Tenure = (this.tenure = { writer: new Writer(this.shard, settings.name, ports), oldest: 0 });
    const claim = tenure.writer.claim().then((oldest) => void (tenure.oldest = oldest));
    this.during(tenure, claim, { type: "shard.claimed" });
  }

  private readJournal(): void {
    const tenure = this.tenure as Tenure;
    const { shard, around } = this;
    const load = async (): Promise<void> => {
      const ledger = await loadLedger(around.ports.journal, shard, { from: tenure.oldest, to: tenure.writer.sequence });
      if (this.tenure !== tenure) return;
      const owner = { lost: (error: unknown) => this.lose(tenure, error), inspect: () => this.inspect() };
      tenure.running = new RunningShard(shard, ledger, tenure.writer, owner, around);
      await tenure.running.load();
    };
    this.during(tenure, load(), { type: "shard.loaded" });
  }

  private finishAndCommit(): void {
    const tenure = this.tenure as Required<Tenure>;
    this.cancelTimer = this.around.ports.clock.after(HAND_OVER_MS_MAX, () => this.send({ type: "shard.handedOver" }));
    this.during(tenure, tenure.running.finish(), { type: "shard.handedOver" });
  }

  private dropAllMemory(): void {
    this.cancelTimer?.();
    this.tenure?.writer.stop();
    this.tenure?.running?.stop();
    this.tenure = undefined;
  }

  private startBackOff(setbacks: number): void {
    const { clock, random } = this.around.ports;
    const waitMs = Math.min(BACK_OFF_MS.first * 2 ** setbacks, BACK_OFF_MS.most) * (0.5 + random() / 2);
    this.cancelTimer = clock.after(Math.ceil(waitMs), () => this.send({ type: "deadline" }));
  }
}
