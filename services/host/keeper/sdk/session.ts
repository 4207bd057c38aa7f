import { status } from "@grpc/grpc-js";
import type { ServerView } from "../../../../protocol/messages/host-link.js";
import type { SdkCall } from "../../../../protocol/messages/host-reports.js";
import { isLeavingView, type Step } from "../../../../protocol/messages/host-runtime.js";
import type { GameOrigin } from "../game-store.js";
import { after } from "../timers.js";
import { CallLimits } from "./call-limits.js";
import { SdkError } from "./errors.js";
import { gameServerMessage, type GameServerMessage } from "./game-server-message.js";

/** Long enough for a supervisor's failover and a NATS election. */
export const COMMIT_WAIT_MS = 20_000;
/** All unconfirmed steps must fit in one report. */
export const PENDING_STEPS_MAX = 1000;
export const PENDING_BYTES_MAX = 128 * 1024;
/** Past the bounds, a game can still say that it is ready or done. */
const LIFECYCLE_STEPS_MAX = PENDING_STEPS_MAX + 100;
const LEAVING = "the server is shutting down, so it cannot be allocated or reserved";
const UNSENT_UPDATES_MAX = 16;

/** What the SDK needs of a game. */
export interface SdkGame {
  readonly origin: Pick<GameOrigin, "placement" | "host">;
  view(): ServerView;
  pendingSteps(): Step[];
  /** Keeps the call on disk, reports it, and returns its number. */
  addStep(call: SdkCall): number;
  ping(): void;
  /** Something of the game's was refused or delayed. The text names the limit. */
  reachedLimit(text: string): void;
  /** True once the server has been told to stop. */
  readonly isStopping: boolean;
}

/** Sends one update, and calls `sent` when it has left. */
export type WatchWriter = (gameServer: GameServerMessage, sent: () => void) => void;

/** One game's use of the SDK, over any protocol: its steps, the calls that wait for them, and its watches. */
export class SdkSession {
  private readonly waiters = new Map<number, (error?: SdkError) => void>();
  private readonly watchers = new Set<() => void>();

  readonly limits = new CallLimits((text) => this.game.reachedLimit(text));

  constructor(readonly game: SdkGame) {}

  gameServer(): GameServerMessage {
    return gameServerMessage(this.game.origin, this.game.view(), this.game.pendingSteps());
  }

  /** Returns at once. The call is on disk, and reaches the record however long that takes. */
  post(call: SdkCall): number {
    const pending = this.game.pendingSteps();
    const isFull =
      call.call === "ready" || call.call === "shutdown"
        ? pending.length >= LIFECYCLE_STEPS_MAX
        : pending.length >= PENDING_STEPS_MAX || Buffer.byteLength(JSON.stringify([pending, call])) > PENDING_BYTES_MAX;
    if (!isFull) return this.game.addStep(call);
    const limit = `${PENDING_STEPS_MAX} calls or ${PENDING_BYTES_MAX / 1024} KiB`;
    throw new SdkError(
      `at most ${limit} may wait for the control plane: send less, or try later`,
      status.RESOURCE_EXHAUSTED,
    );
  }

  /** Resolves once the record has the call, and the view shows its effect. */
  commit(call: SdkCall): Promise<void> {
    const holds = call.call === "allocate" || call.call === "reserve";
    const isLeaving = (): boolean => this.game.isStopping || isLeavingView(this.game.view());
    if (holds && isLeaving()) return Promise.reject(new SdkError(LEAVING, status.FAILED_PRECONDITION));
    const number = this.post(call);
    return new Promise((resolve, reject) => {
      const late = `the control plane has not answered in ${COMMIT_WAIT_MS / 1000} s. The call is kept, and applied when it returns, unless the server has by then been deleted, failed or reached its lifetime: do not repeat it`;
      const settle = (error?: SdkError): void => {
        cancel();
        this.waiters.delete(number);
        if (error) reject(error);
        else if (holds && isLeaving()) reject(new SdkError(LEAVING, status.FAILED_PRECONDITION));
        else resolve();
      };
      // Not UNAVAILABLE, which clients retry by themselves.
      const cancel = after(COMMIT_WAIT_MS, () => settle(new SdkError(late, status.DEADLINE_EXCEEDED)));
      this.waiters.set(number, settle);
    });
  }

  /** Writes the server now and after each change. A reader that falls behind skips to the latest. May throw. */
  watch(write: WatchWriter): () => void {
    const leave = this.limits.enter("watches");
    let unsent = 0;
    let isBehind = false;
    const update = (): void => {
      isBehind = unsent >= UNSENT_UPDATES_MAX;
      if (isBehind) return;
      unsent++;
      write(this.gameServer(), () => {
        unsent--;
        if (isBehind && this.watchers.has(update)) update();
      });
    };
    this.watchers.add(update);
    update();
    return () => {
      leave();
      this.watchers.delete(update);
    };
  }

  viewChanged(): void {
    const { lastStep, refusedSteps } = this.game.view();
    for (const update of this.watchers) update();
    for (const [number, settle] of this.waiters) {
      if (number > lastStep) continue;
      const refusal = refusedSteps?.find(({ step }) => step === number);
      settle(refusal && new SdkError(refusal.message));
    }
  }

  close(): void {
    this.watchers.clear();
    for (const settle of this.waiters.values()) settle(new SdkError("the server has ended", status.UNAVAILABLE));
  }
}
