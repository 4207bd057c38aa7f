/** Work whose cost a game or a manifest decides runs beside the keeper's own thread, which serves the SDK. */
import path from "node:path";
import { Worker } from "node:worker_threads";
import { messageOf } from "../../../../protocol/errors.js";
import { packageRoot } from "../../../lib/system/index.js";
import { logError } from "../error-log.js";
import { CannotCheck } from "../probes/probing.js";

const FOLDER = path.join(packageRoot, "dist/services/host/keeper/no-sdk");
const HEAP_MEBIBYTES_MAX = 256;
/** A thread that has not answered for this many seconds of the keeper's own running is replaced. */
const STUCK_SECONDS = 20;

interface Asker<Answer> {
  resolve(answer: Answer): void;
  reject(error: Error): void;
}

/** Starts with its first question, so a host that asks none loads nothing. It answers in order. */
export class SideThread<Question, Answer> {
  private worker?: Worker;
  private askers: Asker<Answer>[] = [];
  private silentSeconds = 0;

  constructor(private readonly file: string) {}

  ask(question: Question): Promise<Answer> {
    return new Promise((resolve, reject) => {
      (this.worker ??= this.start()).postMessage(question);
      this.askers.push({ resolve, reject });
    });
  }

  private start(): Worker {
    const worker = new Worker(path.join(FOLDER, this.file), {
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MEBIBYTES_MAX },
    });
    const giveUp = (why: string): void => {
      if (this.worker !== worker) return;
      logError(`run ${this.file}`, why);
      clearInterval(watch);
      void worker.terminate();
      this.worker = undefined;
      for (const { reject } of this.askers.splice(0)) reject(new CannotCheck(`the keeper's thread for probes ${why}`));
    };
    const watch = setInterval(() => {
      this.silentSeconds = this.askers.length > 0 ? this.silentSeconds + 1 : 0;
      if (this.silentSeconds >= STUCK_SECONDS) giveUp("was stuck");
    }, 1000).unref();
    this.silentSeconds = 0;
    return worker
      .on("message", (answer: Answer) => {
        if (this.worker !== worker) return;
        this.silentSeconds = 0;
        this.askers.shift()?.resolve(answer);
      })
      .on("error", (error) => giveUp(`failed (${messageOf(error)})`))
      .on("exit", () => giveUp("ended"));
  }
}
