import type { Players } from "./query-thread.js";
import type { WatchedGame } from "./watched-game.js";

/** Reports a query's count of players, and the end of a match that stays empty. */
export class PlayerWatch {
  /** Of the last query, if it found the match empty. */
  private emptyAt?: number;

  constructor(
    private readonly game: WatchedGame,
    private readonly endSeconds: number | undefined,
    private readonly isLoading: () => boolean,
    private readonly clock: { now(): number } = performance,
  ) {}

  answered(players: Players): void {
    if (this.endSeconds !== undefined) this.follow(players.count, this.endSeconds);
    this.report(players);
  }

  /** A game that does not answer may be full. */
  unanswered(): void {
    const { matchSeen } = this.game.state;
    this.emptyAt = undefined;
    if (!matchSeen?.emptyMs) return;
    matchSeen.emptyMs = 0;
    this.game.save();
  }

  notAsked(): void {
    this.emptyAt = undefined;
  }

  /** While the control plane is away one count waits, and not one for each change. */
  private report({ count, capacity }: Players): void {
    const { view, facts } = this.game.state;
    const waiting = this.lastWaiting();
    const isShown = view.players?.count === count && (!capacity || view.players.capacity === Math.max(capacity, count));
    // A count that follows an end takes it back.
    const isDue = waiting ? waiting === "endEmpty" && count > 0 : !isShown;
    if (isDue && facts.phase === "running") this.game.addStep({ call: "playerCount", count, capacity });
  }

  private lastWaiting(): string | undefined {
    return this.game.state.facts.steps.findLast(({ sdk }) => ["playerCount", "endEmpty"].includes(sdk.call))?.sdk.call;
  }

  private follow(count: number, seconds: number): void {
    const { game, emptyAt } = this;
    const { view, facts, matchSeen: before } = game.state;
    const { matchId, allocations } = view;
    this.emptyAt = undefined;
    if (view.state !== "Allocated") return;
    const now = this.clock.now();
    const isEmpty = count === 0 && !this.isLoading();
    const isSameMatch = before !== undefined && before.matchId === matchId;
    // Each allocation sends players, who get the whole time to arrive.
    const goesOn = isEmpty && isSameMatch && before.allocations === allocations;
    // Longer than that, the keeper itself was held up, and saw nothing.
    const gapMax = 2000 * game.origin.placement.spec.health.periodSeconds;
    const emptyMs = goesOn ? before.emptyMs + Math.min(now - (emptyAt ?? now), gapMax) : 0;
    const wasJoined = count > 0 || (isSameMatch && before.wasJoined);
    if (isEmpty) this.emptyAt = now;
    game.state.matchSeen = { matchId, allocations, wasJoined, emptyMs };
    // The game's own Allocate() is not among `allocations`, so an end that came behind it would end the new match.
    const mayBeInNextMatch = facts.steps.some(({ sdk }) => sdk.call === "allocate");
    // Behind a count that still waits, an end could not be taken back without steps piling up.
    if (emptyMs >= seconds * 1000 && !mayBeInNextMatch && !this.lastWaiting())
      game.addStep({ call: "endEmpty", allocations, seconds, wasJoined });
    else if (JSON.stringify(before) !== JSON.stringify(game.state.matchSeen)) game.save();
  }
}
