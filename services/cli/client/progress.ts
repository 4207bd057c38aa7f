import { formatAge } from "../../../protocol/resources/durations.js";
import { drawFooter, oneLine } from "../../lib/terminal/terminal.js";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
const DETAILS_INTERVAL_MS = 500;
/** Without a terminal, changing counts are written at most this often, so that a CI log stays short. */
const PLAIN_INTERVAL_MS = 2000;

/** What a slow command is waiting for, on standard error: redrawn in place in a terminal, as plain lines elsewhere. */
export class Progress {
  private readonly isLive = process.stderr.isTTY && process.env.TERM !== "dumb";
  private readonly startedAt = performance.now();
  private readonly timer = setInterval(() => this.draw(), this.isLive ? FRAME_MS : PLAIN_INTERVAL_MS).unref();
  private headline = "";
  private details: string[] = [];
  private written = "";
  private frame = 0;
  private isStopped = false;

  update(headline: string): void {
    const isFirst = this.headline === "";
    this.headline = oneLine(headline);
    if (isFirst) this.draw();
  }

  /** Keeps lines under the headline up to date, in a terminal only. They are an extra, so a failure only hides them. */
  refreshDetails(load: () => Promise<string[]>): void {
    if (!this.isLive || this.isStopped) return;
    void load()
      .catch(() => [])
      .then((details) => {
        this.details = details;
        setTimeout(() => this.refreshDetails(load), DETAILS_INTERVAL_MS).unref();
      });
  }

  stop(): void {
    this.isStopped = true;
    clearInterval(this.timer);
    drawFooter([]);
  }

  private draw(): void {
    if (this.headline === "") return;
    if (!this.isLive) {
      if (this.headline !== this.written) process.stderr.write(`${this.headline}\n`);
      this.written = this.headline;
      return;
    }
    const spinner = SPINNER[this.frame++ % SPINNER.length];
    const head = `${spinner} ${formatAge(performance.now() - this.startedAt)}  ${this.headline}`;
    drawFooter([head, ...this.details]);
  }
}

export async function withProgress<Result>(work: (progress: Progress) => Promise<Result>): Promise<Result> {
  const progress = new Progress();
  try {
    return await work(progress);
  } finally {
    progress.stop();
  }
}
