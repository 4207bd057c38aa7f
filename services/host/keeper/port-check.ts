import type { SdkCall } from "../../../protocol/messages/host-reports.js";
import type { Fault, Placement } from "../../../protocol/messages/host-runtime.js";
import { LISTENS_ELSEWHERE } from "../../../protocol/words.js";
import { attempt } from "./error-log.js";
import type { PortUse } from "./launcher.js";
import { portVariableOf } from "./pod/environment.js";
import { after, type Cancel } from "./timers.js";

/** A proxy beside the game, or the game itself, may be about to bind the right port too. */
const GRACE_MS = 3000;
const GRACE_POLL_MS = 250;
/** Some games call Ready first, and listen later. The pauses between looks double from the first to the last. */
const LOOK_AGAIN_MS = { first: 250, last: 16_000 };
const ENDS_THE_WAIT: SdkCall["call"][] = ["allocate", "reserve", "shutdown"];

/** Finds a game that listens on its `containerPort` where nothing maps ports, before a player is sent to it. */
export class PortCheck {
  /** Once found, it stays. */
  fault?: Fault;
  private cancel?: Cancel;
  private sendReady?: () => void;
  private areAllBound = false;

  constructor(
    private readonly placement: Placement,
    private readonly game: { portUse(): PortUse | undefined; isHeld(): boolean; failed(): void },
  ) {}

  /** Runs `send` for each call at once, except that a Ready waits while the game listens in the wrong place. */
  pass({ call }: SdkCall, send: () => void): void {
    // Sent later, that Ready would undo this call.
    if (ENDS_THE_WAIT.includes(call)) this.sendReady = undefined;
    if (call !== "ready" || this.areAllBound) return send();
    this.stop();
    this.sendReady = send;
    this.check(LOOK_AGAIN_MS.first, GRACE_MS);
  }

  stop(): void {
    this.cancel?.();
    this.sendReady = undefined;
  }

  private check(againMs: number, graceMs: number): void {
    const { wrong = [], areAllBound = true } = attempt("look at a game's ports", this.game.portUse) ?? {};
    const [index] = wrong;
    this.areAllBound = areAllBound;
    if (index !== undefined && graceMs > 0) {
      this.cancel = after(GRACE_POLL_MS, () => this.check(againMs, graceMs - GRACE_POLL_MS));
    } else if (index !== undefined) {
      this.fault = { code: "WrongPort", message: this.describe(index) };
      // A match must still be able to end. Its server fails as it does.
      if (this.game.isHeld()) this.sendReady?.();
      this.stop();
      this.game.failed();
    } else {
      this.sendReady?.();
      this.sendReady = undefined;
      if (!areAllBound && againMs <= LOOK_AGAIN_MS.last)
        this.cancel = after(againMs, () => this.check(2 * againMs, GRACE_MS));
    }
  }

  private describe(index: number): string {
    const { spec, ports } = this.placement;
    const { name = "", containerPort, protocol, container } = spec.ports[index] ?? {};
    const isFirst = spec.ports.findIndex((port) => port.container === container) === index;
    const variable = isFirst ? "PORT" : portVariableOf(name);
    return (
      `${LISTENS_ELSEWHERE} ${containerPort}/${protocol}, while players are sent to port ${ports[index]?.port}, and the ` +
      `process runtime maps no ports: have it listen on $(${variable}), or use the container runtime`
    );
  }
}
