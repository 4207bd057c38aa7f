import { ON_ALLOCATE_SECONDS } from "../../../../protocol/resources/game-probe.js";
import type { GameProbe } from "../../../../protocol/resources/game-probe-schema.js";
import { counted, PROBE_FAILING, PROBE_GAVE_OUT, PROBE_NOT_PASSED, PROBE_SKIPPED } from "../../../../protocol/words.js";
import { logError } from "../error-log.js";
import { checkOnce, pause, type Check } from "../probes/probing.js";
import { checkOf } from "./checks.js";
import { PlayerWatch } from "./player-watch.js";
import type { Players } from "./query-thread.js";
import type { WatchedGame } from "./watched-game.js";

const NOTES = [PROBE_NOT_PASSED, PROBE_FAILING, PROBE_SKIPPED];
const BOOTING = ["PortAllocation", "Creating", "Starting", "Scheduled"];
/** Until the first success, the pause between tries grows from the first of these to the second. */
const FIRST_PAUSES_MS = { min: 100, max: 1000 };
const TIMEOUT_SECONDS_MAX = 30;
/** A note is a write to the journal. So a quick start makes none, and a failure whose words vary makes few. */
const QUIET_START_MS = 2000;
const NOTE_EVERY_MS = 5000;

/** Runs `spec.probe`: makes the server Ready at the first success, and then counts failures as missed pings. */
export class ServerProbe {
  /** Whether the check goes on after its first success. */
  readonly repeats: boolean;
  private readonly players?: PlayerWatch;
  private failures = 0;
  private quietUntil = 0;
  private lastNotedSkip = false;
  private passedAt = performance.now();

  constructor(
    private readonly game: WatchedGame,
    private readonly probe: GameProbe,
    private readonly isLoading: () => boolean,
  ) {
    const { disabled } = game.origin.placement.spec.health;
    this.repeats = probe.logLine === undefined && (!disabled || probe.query !== undefined);
    this.players = probe.query && new PlayerWatch(game, probe.endWhenEmptySeconds, isLoading);
  }

  start(): void {
    this.keepProbing().catch((error: unknown) => logError("probe a game", error));
  }

  private async keepProbing(): Promise<void> {
    const { game } = this;
    const { signal, state } = game;
    const { periodSeconds, initialDelaySeconds } = game.origin.placement.spec.health;
    const startedAt = performance.now();
    const countsFrom = startedAt + (state.hasPassedProbe ? 0 : initialDelaySeconds * 1000);
    const timeoutSeconds = Math.min(periodSeconds, TIMEOUT_SECONDS_MAX);
    let players: Players | undefined;
    const check: Check = checkOf(this.probe, game, (found) => (players = found));
    const skipped = (why: string): void => this.note(`${PROBE_SKIPPED}: ${why}`);
    if (!state.hasPassedProbe) this.quietUntil = startedAt + QUIET_START_MS;

    while (!signal.aborted && (this.repeats || !state.hasPassedProbe)) {
      const triedAt = performance.now();
      const wasExcused = this.isExcused();
      const outcome = await checkOnce({ check, schedule: { timeoutSeconds }, signal, skipped });
      if (signal.aborted) break;
      if (outcome === "passed") this.passed(players);
      else if (outcome === "skipped") this.players?.notAsked();
      else if (wasExcused || this.isExcused()) this.players?.unanswered();
      else if (this.failed(outcome.failure, performance.now() >= countsFrom)) break;
      const { min, max } = FIRST_PAUSES_MS;
      const sooner = Math.min(max, min + (triedAt - startedAt) / 4);
      await pause(triedAt + (state.hasPassedProbe ? periodSeconds * 1000 : sooner) - performance.now(), signal);
    }
    game.notes.replace(NOTES);
  }

  /** Many games answer nothing while `onAllocate` changes their map. Joins in a row must not hide a hung one for good. */
  private isExcused(): boolean {
    const { timeoutSeconds = ON_ALLOCATE_SECONDS.default } = this.game.origin.placement.spec.onAllocate ?? {};
    return this.isLoading() && performance.now() - this.passedAt < timeoutSeconds * 1000;
  }

  private passed(players: Players | undefined): void {
    const { game } = this;
    const { state } = game;
    this.failures = this.quietUntil = 0;
    this.passedAt = performance.now();
    game.notes.replace(NOTES);
    // Before Ready, so that no allocation finds the server without its capacity.
    if (players) this.players?.answered(players);
    if (state.hasPassedProbe) return;
    state.hasPassedProbe = true;
    // Ready would free a server that someone has taken meanwhile, through the API or the SDK.
    const isTaken = state.facts.steps.some(({ sdk }) => sdk.call === "allocate" || sdk.call === "reserve");
    if (BOOTING.includes(state.view.state) && !isTaken) game.addStep({ call: "ready", allocations: 0 });
    game.save();
  }

  /** Whether that was the last failure that the server is allowed. */
  private failed(failure: string, counts: boolean): boolean {
    const { game } = this;
    const { disabled, failureThreshold } = game.origin.placement.spec.health;
    const { hasPassedProbe } = game.state;
    this.players?.unanswered();
    if (hasPassedProbe && counts && !disabled && ++this.failures >= failureThreshold) {
      game.unhealthy(`${PROBE_GAVE_OUT} ${counted(this.failures, "time")} in a row: ${failure}`);
      return true;
    }
    this.note(`${hasPassedProbe ? PROBE_FAILING : PROBE_NOT_PASSED}: ${failure}`);
    return false;
  }

  /** A failure does not wait behind a skipped check, since the server may be ended for it before that wait is over. */
  private note(text: string): void {
    const isSkip = text.startsWith(PROBE_SKIPPED);
    const mustWait = performance.now() < this.quietUntil && (isSkip || !this.lastNotedSkip);
    if (mustWait || this.game.signal.aborted) return;
    this.lastNotedSkip = isSkip;
    this.quietUntil = performance.now() + NOTE_EVERY_MS;
    this.game.notes.replace(NOTES, text);
  }
}
