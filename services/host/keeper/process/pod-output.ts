import { closeSync, existsSync, openSync } from "node:fs";
import { devNull } from "node:os";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import { attempt } from "../error-log.js";
import type { PodContext } from "../launcher.js";
import { Poller } from "../timers.js";
import type { LogCopier } from "./log-copier.js";

const TRIM_EVERY_MS = 250;

const trimmed = new Poller<PodContext>(TRIM_EVERY_MS, ({ logs }) => attempt("trim a log", () => logs.trim()));

/** Where one server's processes write: each to a pipe of its own, which the log copier reads. */
export class PodOutput {
  private readonly pipes = new Set<string>();

  constructor(
    private readonly context: PodContext,
    private readonly copier: LogCopier,
  ) {}

  /** A game that release 0.1.0 started has no pipe, and writes straight to its log. */
  adopt({ writesToFiles }: { writesToFiles: boolean }): void {
    if (writesToFiles) trimmed.add(this.context);
    for (const pipe of attempt("find a server's pipes", () => this.context.logs.pipes()) ?? []) {
      this.pipes.add(pipe);
      void this.copier.copy(pipe);
    }
  }

  /** Calls `start` with the descriptor that a new process of the container is to write to. */
  async open<Started>(
    container: string,
    user: GameUser | undefined,
    start: (descriptor: number) => Promise<Started>,
  ): Promise<Started> {
    const pipe = this.context.logs.newPipe(container);
    const descriptor = await this.copier.createPipe(pipe, user);
    this.pipes.add(pipe);
    return start(descriptor).finally(() => closeSync(descriptor));
  }

  /** Resolves once all that has been written is in the logs. */
  async flush(): Promise<void> {
    const flushOne = async (pipe: string): Promise<void> => {
      await this.copier.copy(pipe);
      if (existsSync(pipe)) return;
      this.pipes.delete(pipe);
      this.copier.forget(pipe);
    };
    await Promise.all([...this.pipes].map(flushOne));
  }

  async close(): Promise<void> {
    trimmed.delete(this.context);
    await this.flush();
    for (const pipe of this.pipes) this.copier.forget(pipe);
  }
}

/** For a probe, which would fill the log. */
export const DROPPED_OUTPUT: Pick<PodOutput, "open"> = {
  open(_container, _user, start) {
    const descriptor = openSync(devNull, "w");
    return start(descriptor).finally(() => closeSync(descriptor));
  },
};
