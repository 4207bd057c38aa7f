import { HealthCheck } from "./health.js";
import { AllocationHook } from "./no-sdk/allocation-hook.js";
import { ServerProbe } from "./no-sdk/server-probe.js";
import type { WatchedGame } from "./no-sdk/watched-game.js";

const NOT_FOR_ATTACHED = "spec.probe and spec.onAllocate do not run for a game that is started by hand";

/** Follows a running game by what its spec asks for: the SDK's pings, or a probe, and a command at each allocation. */
export class GameWatch {
  private readonly health: HealthCheck;
  private readonly probe?: ServerProbe;
  private readonly hook?: AllocationHook;

  constructor(private readonly game: WatchedGame) {
    const { placement, isAttached } = game.origin;
    const { health, probe, onAllocate } = placement.spec;
    this.health = new HealthCheck(health, (message) => game.unhealthy(message));
    if (isAttached && (probe || onAllocate)) game.notes.include([NOT_FOR_ATTACHED]);
    if (isAttached) return;
    this.hook = onAllocate && new AllocationHook(game, onAllocate);
    this.probe = probe && new ServerProbe(game, probe, () => this.hook?.isBusy === true);
  }

  /** The game's process has begun. */
  started(): void {
    if (this.game.signal.aborted) return;
    this.hook?.start();
    if (this.game.origin.isAttached) this.health.startOnPing();
    else if (!this.game.run()?.gameHas("startupProbe")) this.startedUp();
  }

  startedUp(): void {
    if (this.game.signal.aborted || this.game.origin.isAttached) return;
    this.probe?.start();
    if (!this.countsPings) return;
    if (this.probe) this.health.startOnPing();
    else this.health.start();
  }

  /** An SDK may never find its way to the new keeper, but a probe needs nothing of the old one. */
  adopted(): void {
    this.hook?.start();
    this.probe?.start();
    if (this.countsPings) this.health.startOnPing();
  }

  viewChanged(): void {
    this.hook?.viewChanged();
  }

  ping(): void {
    this.health.ping();
  }

  excuse(): void {
    this.health.excuse();
  }

  /** The probe and the hook end with the game's signal. */
  stop(): void {
    this.health.stop();
  }

  /** As on Agones, the game's own livenessProbe takes the place of the SDK's health check. So does a repeated probe. */
  private get countsPings(): boolean {
    return !this.game.run()?.gameHas("livenessProbe") && !this.probe?.repeats;
  }
}
