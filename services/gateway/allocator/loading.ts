/** `waitLoadedSeconds` for requests that come through a gateway. Its read model shows when a game has loaded. */
import { isFailure } from "../../../protocol/errors.js";
import type { AllocationReply } from "../../../protocol/messages/index.js";
import type { GameServerData, RecordOf } from "../../../protocol/records/index.js";
import type { AllocationRequest } from "../../../protocol/resources/index.js";
import { LoadWaits, TOO_MANY_LOAD_WAITS, type Cancel, type Clock } from "../../lib/bus/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import { onlyFleet } from "./stops.js";

/** An answer needs this long to reach a caller before its own deadline. */
export const ANSWER_MARGIN_MS = 250;

export interface Caller {
  /** Registers what to do if the caller hangs up. An AbortSignal for each request would cost more than the rest. */
  onHangUp?(this: void, run: () => void): void;
  /** By our wall clock: when it stops listening. */
  listensUntil?: number;
}

export class Loading {
  private readonly waits: LoadWaits;
  private unsubscribe: Cancel | undefined;
  private isStopped = false;

  constructor(
    private readonly model: Pick<ReadModel, "get" | "subscribe" | "sync">,
    private readonly clock: Clock,
  ) {
    this.waits = new LoadWaits(clock);
  }

  /** `allocate` has given up its place among the requests in hand by the time the wait begins. */
  async after(
    allocate: () => Promise<AllocationReply>,
    namespace: string,
    { spec, requestId, waitLoadedSeconds = 0 }: AllocationRequest,
    { onHangUp, listensUntil = Infinity }: Caller = {},
  ): Promise<AllocationReply> {
    const group = `${namespace}/${onlyFleet(spec.selectors) ?? ""}`;
    if (this.waits.refuses(group)) return TOO_MANY_LOAD_WAITS;
    const grant = await allocate();
    if (isFailure(grant) || !grant.gameServerName) return grant;
    const server = grant.gameServerName;
    this.follow();
    // A record that is missing may have gone, or be yet to come. And without a wait, only the latest will do.
    const isKnown = this.read(namespace, server) !== undefined && waitLoadedSeconds > 0;
    const synced = isKnown ? Promise.resolve() : this.model.sync();
    if (waitLoadedSeconds === 0) await synced.catch(() => {});
    return new Promise((resolve) => {
      const milliseconds = Math.min(waitLoadedSeconds * 1000, listensUntil - this.clock.wall() - ANSWER_MARGIN_MS);
      const isAnonymous = requestId === undefined;
      const interrupt = this.waits.hold({ namespace, group, grant, milliseconds, isAnonymous }, resolve);
      if (this.isStopped) interrupt();
      onHangUp?.(interrupt);
      synced.then(
        () => this.waits.check(namespace, server, this.read(namespace, server)),
        () => {},
      );
    });
  }

  stop(): void {
    this.isStopped = true;
    this.unsubscribe?.();
    this.waits.interrupt();
  }

  private read(namespace: string, server: string): GameServerData | undefined {
    return this.model.get("GameServer", namespace, server)?.data;
  }

  private follow(): void {
    this.unsubscribe ??= this.model.subscribe({
      changed: (kind, before, after) => {
        const record = after ?? before;
        if (kind !== "GameServer" || !record || this.waits.isEmpty) return;
        this.waits.check(record.namespace, record.name, (after as RecordOf<"GameServer"> | undefined)?.data);
      },
      reset: () => this.waits.checkAll((namespace, server) => this.read(namespace, server)),
    });
  }
}
