import { createActor, type Actor } from "xstate";
import { shardChart, type ShardEvent } from "../../../actors/shard/chart.js";
import { innermostState } from "../../../actors/state-names.js";
import { backOffMs, jittered } from "../../../protocol/back-off.js";
import { shardAddress } from "../../../protocol/addresses.js";
import { messageOf } from "../../../protocol/errors.js";
import type { Inspection } from "../../../protocol/messages/index.js";
import type { Cancel } from "../../lib/bus/index.js";
import { transitionOf, withStep, type Step } from "../runtime/history.js";
import { ShardClock } from "../commit/clock-steps.js";
import { loadLedger } from "../commit/loader.js";
import { RunningShard, type SharedByShards } from "./running-shard.js";
import { FencedError, Writer } from "../commit/writer.js";

export type SlotState = "Elsewhere" | "Fencing" | "Loading" | "Serving" | "HandingOver" | "BackingOff";

const BACK_OFF = { firstMs: 100, maxMs: 1000 };
/** A hand-over that cannot commit gives up: nothing that it leaves unanswered was acknowledged. */
const HAND_OVER_MS_MAX = 2000;

interface Ownership {
  clock: ShardClock;
  writer: Writer;
  oldest: number;
  running?: RunningShard;
}

/** One shard as one supervisor sees it: the shard's lifecycle actor, and the actions that its chart names. */
export class ShardSlot {
  state: SlotState = "Elsewhere";
  private readonly actor: Actor<typeof shardChart>;
  private ownership: Ownership | undefined;
  private lastWriter: Writer | undefined;
  /** Logged once, however often the shard is tried again. */
  private lastProblem: string | undefined;
  private history: Step[] | undefined;
  private cancelTimer: Cancel | undefined;

  constructor(
    readonly shard: number,
    private readonly shared: SharedByShards,
    private readonly changed: () => void,
  ) {
    const actions = {
      appendFence: () => this.appendFence(),
      readJournal: () => this.readJournal(),
      subscribe: () => this.running?.serve(),
      finishAndCommit: () => this.finishAndCommit(),
      dropAllMemory: () => this.dropAllMemory(),
      startBackOff: ({ context }: { context: { failures: number } }) => this.startBackOff(context.failures),
    };
    this.actor = createActor(shardChart.provide({ actions }), { input: { shard, failures: 0 } });
    this.actor.subscribe({
      error: (error) => shared.ports.log.fatal({ err: error, shard }, "a shard's lifecycle failed"),
    });
    this.actor.start();
  }

  get running(): RunningShard | undefined {
    return this.ownership?.running;
  }

  get isClaimed(): boolean {
    return this.ownership !== undefined;
  }

  send(event: ShardEvent): void {
    const { clock, observer } = this.shared.ports;
    const from = this.state;
    this.actor.send(event);
    const to = (this.state = innermostState(this.actor.getSnapshot().value) as SlotState);
    if (to === from) return;
    const reason = event.type === "shard.lost" ? event.problem : undefined;
    this.history = withStep(
      this.history,
      { at: clock.wall(), event: event.type, sender: "supervisor", from, to, reason },
      "Shard",
    );
    if (to === "Serving") this.lastProblem = undefined;
    if (to === "Serving") observer?.shardMoved?.("taken");
    else if (from === "Serving") observer?.shardMoved?.(to === "HandingOver" ? "released" : "lost");
    this.changed();
  }

  /** About once a second. */
  tick(): void {
    if (this.ownership?.clock.step) this.send({ type: "shard.clockWasSet" });
    this.running?.tick();
  }

  stop(): void {
    this.dropAllMemory();
    this.actor.stop();
  }

  private inspect(): Inspection {
    const history = (this.history ?? []).map((step) => transitionOf(shardAddress(this.shard), step));
    const context = {
      ...this.actor.getSnapshot().context,
      sequence: this.ownership?.writer.sequence,
      records: this.running?.store.entries.size,
    };
    return { owner: this.shared.settings.name, shard: this.shard, state: this.state, context, history };
  }

  /** Sends `then` when the work is done, unless the ownership has ended meanwhile. */
  private during(ownership: Ownership, work: Promise<void>, then: ShardEvent): void {
    work
      .then(() => this.ownership === ownership && this.send(then))
      .catch((error: unknown) => this.lose(ownership, error));
  }

  private lose(ownership: Ownership, error: unknown): void {
    if (this.ownership !== ownership) return;
    const { log } = this.shared.ports;
    if (error instanceof FencedError) log.warn({ shard: this.shard }, `gave up a shard: ${error.message}`);
    else if (messageOf(error) !== this.lastProblem)
      log.error(
        { shard: this.shard, err: error instanceof TypeError || this.state === "Serving" ? error : undefined },
        `could not run a shard: ${messageOf(error)}`,
      );
    this.lastProblem = messageOf(error);
    this.send({ type: "shard.lost", problem: messageOf(error) });
  }

  private appendFence(): void {
    const { settings, ports } = this.shared;
    const clock = new ShardClock(ports.clock);
    const writer = new Writer(this.shard, settings.name, { ...ports, clock });
    const ownership: Ownership = (this.ownership = { clock, writer, oldest: 0 });
    const claim = writer.claim(this.lastWriter).then((oldest) => {
      ownership.oldest = oldest;
      this.lastWriter = writer;
    });
    this.during(ownership, claim, { type: "shard.claimed" });
  }

  private readJournal(): void {
    const ownership = this.ownership as Ownership;
    const { shard, shared } = this;
    const load = async (): Promise<void> => {
      const ledger = await loadLedger(shared.ports.journal, shard, {
        from: ownership.oldest,
        to: ownership.writer.sequence,
      });
      if (this.ownership !== ownership) return;
      const owner = { lost: (error: unknown) => this.lose(ownership, error), inspect: () => this.inspect() };
      ownership.running = new RunningShard(shard, ledger, ownership.writer, owner, {
        ...shared,
        ports: { ...shared.ports, clock: ownership.clock },
      });
      await ownership.running.load();
    };
    this.during(ownership, load(), { type: "shard.loaded" });
  }

  private finishAndCommit(): void {
    const ownership = this.ownership as Required<Ownership>;
    this.cancelTimer = this.shared.ports.clock.after(HAND_OVER_MS_MAX, () => this.send({ type: "shard.handedOver" }));
    this.during(ownership, ownership.running.finish(), { type: "shard.handedOver" });
  }

  private dropAllMemory(): void {
    this.cancelTimer?.();
    this.ownership?.writer.stop();
    this.ownership?.running?.stop();
    this.ownership = undefined;
  }

  private startBackOff(failures: number): void {
    const { clock, random } = this.shared.ports;
    const waitMs = jittered(backOffMs(BACK_OFF, failures), random());
    this.cancelTimer = clock.after(Math.ceil(waitMs), () => this.send({ type: "deadline" }));
  }
}
