import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection, StreamInfo } from "nats";
import { messageOf, StadionError } from "../../../../protocol/errors.js";
import type { HistoryLog } from "../../../../protocol/records/index.js";
import type { Cancel } from "../../../lib/bus/index.js";
import { decodeChunkHeader, HistoryStream } from "../../../lib/history/index.js";
import { readStream } from "../../../lib/journal/index.js";
import type { Logger } from "../../../lib/log/index.js";
import { Shelf } from "./shelf.js";
import { CHECKPOINT, sweep, type Checkpoint } from "./sweep.js";
import { Tail } from "./tail.js";
import { readNode, type Branch, type Node } from "./tree.js";
import { LogView } from "./view.js";

const LOOK_EVERY_MS = 2000;
const RETRY_MS = 100;
const READ_MS_MAX = 8000;
/** A tail that is this full takes no more chunks, and reads wait, until a sweep has emptied it. */
const FULLNESS_MAX = 3;
const NODES_KEPT_MAX = 16;

/** What is known of one log and one index. Both are replaced if either stream is. */
interface Opened {
  shelf: Shelf;
  tail: Tail;
  log: StreamInfo;
  index: StreamInfo;
  /** A node that was read since the tail was last shortened covers all that the tail does not. */
  nodes: Map<string, Node>;
  stopReading?: Cancel;
}

const idOf = ({ config }: StreamInfo): string => config.metadata?.id ?? "";

/** Follows one log of the history, keeps its index, and gives views of it. */
export class LogReader {
  private readonly stream: HistoryStream;
  private readonly indexStream: HistoryStream;
  private opened: Opened | undefined;
  private looking: Promise<void> | undefined;
  private sweeping = false;
  private problem: string | undefined;
  /** Gateways differ, so that one sweeps and the others find it done. */
  private readonly sweepsAt = 1 + Math.random() / 2;

  constructor(
    private readonly name: HistoryLog,
    private readonly parts: { nats: NatsConnection; log: Logger; stopping: AbortSignal; isDiskFull(): boolean },
  ) {
    this.stream = new HistoryStream(parts.nats, name, "log");
    this.indexStream = new HistoryStream(parts.nats, name, "index");
    parts.stopping.addEventListener("abort", () => this.close());
    void this.keepLooking();
  }

  /** As far as this gateway has read. Undefined until it has found the log. */
  get present(): LogView | undefined {
    const { opened, stream } = this;
    if (!opened) return undefined;
    const { tail, shelf, log, nodes } = opened;
    async function node(branch: Branch): Promise<Node> {
      const key = `${branch.level} ${branch.index}`;
      const found = nodes.get(key) ?? (await readNode(shelf, branch));
      nodes.delete(key);
      nodes.set(key, found);
      if (nodes.size > NODES_KEPT_MAX) nodes.delete(nodes.keys().next().value as string);
      return found;
    }
    const range = { first: Math.max(1, log.state.first_seq), last: tail.position, indexed: tail.indexed };
    return new LogView({ id: idOf(log), ...range, summaries: tail.summaries.slice(), stream, shelf, node });
  }

  /**
   * Runs `read` on a view that has every chunk stored before this call or, unless it `catchesUp`, on the present one.
   * Rejects with a `StadionError`.
   */
  async read<Result>(read: (view: LogView) => Promise<Result>, catchesUp = true): Promise<Result> {
    const giveUpAt = performance.now() + READ_MS_MAX;
    for (;;) {
      try {
        return await read((!catchesUp && this.present) || (await this.catchUp(giveUpAt)));
      } catch (error) {
        if (error instanceof StadionError || error instanceof TypeError) throw error;
        if (performance.now() < giveUpAt && !this.parts.stopping.aborted) await sleep(RETRY_MS);
        else {
          const remedy = "try again, and if this lasts, check NATS' health and the servers' logs";
          throw new StadionError("Unavailable", `the history cannot be read (${messageOf(error)}): ${remedy}`);
        }
      }
    }
  }

  /** Resolves once a chunk after `sequence` has been read, the time is up or the gateway stops. */
  next(sequence: number, waitMs: number): Promise<void> {
    const { stopping } = this.parts;
    const tail = this.opened?.tail;
    if (stopping.aborted || (tail && tail.position > sequence)) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel?.();
        clearTimeout(timer);
        stopping.removeEventListener("abort", wake);
        resolve();
      };
      const [cancel, timer] = [tail?.onNext(wake), setTimeout(wake, waitMs)];
      stopping.addEventListener("abort", wake);
    });
  }

  private async catchUp(giveUpAt: number): Promise<LogView> {
    const [log, index] = await Promise.all([this.stream.info(), this.indexStream.info()]);
    if (!log || !index) throw new Error(`NATS has no stream ${(log ? this.indexStream : this.stream).name}`);
    const id = idOf(log) + idOf(index);
    if (this.opened?.shelf.id !== id) await this.look();
    const { opened } = this;
    if (opened?.shelf.id !== id) throw new Error("its stream has been replaced");
    if (log.state.first_seq >= opened.log.state.first_seq) opened.log = log;
    this.shorten(opened, log.state.first_seq - 1);
    while (opened.tail.position < log.state.last_seq) {
      if (performance.now() >= giveUpAt || this.opened !== opened)
        throw new Error(this.problem ?? "this gateway is still indexing it");
      await this.next(opened.tail.position, RETRY_MS);
    }
    if (this.opened !== opened) throw new Error("its stream has been replaced");
    return this.present as LogView;
  }

  private async keepLooking(): Promise<void> {
    const { stopping, nats } = this.parts;
    while (!stopping.aborted && !nats.isClosed()) {
      // Reads say what is wrong, and the journal's writers report trouble with NATS.
      await this.look().catch(() => {});
      void this.sweepIfDue();
      await sleep(LOOK_EVERY_MS, undefined, { ref: false });
    }
  }

  /** Learns how far the stored index has got, and whether either stream is a new one. */
  private look(): Promise<void> {
    return (this.looking ??= this.lookNow().finally(() => (this.looking = undefined)));
  }

  private async lookNow(): Promise<void> {
    const [log, index] = await Promise.all([this.stream.info(), this.indexStream.info()]);
    if (!log || !index) return this.close();
    const shelf = new Shelf(this.indexStream, idOf(log) + idOf(index));
    const indexed = Math.max((await shelf.read<Checkpoint>(CHECKPOINT))?.indexed ?? 0, log.state.first_seq - 1);
    if (this.parts.stopping.aborted) return;
    if (this.opened?.shelf.id !== shelf.id || indexed < this.opened.tail.indexed) this.close();
    const opened = (this.opened ??= { shelf, tail: new Tail(indexed), log, index, nodes: new Map() });
    Object.assign(opened, { log, index });
    this.shorten(opened, indexed);
  }

  private shorten(opened: Opened, through: number): void {
    if (through > opened.tail.indexed) opened.nodes = new Map();
    opened.tail.forgetThrough(through);
    this.follow(opened);
  }

  private follow(opened: Opened): void {
    const { tail } = opened;
    const isFull = (): boolean => tail.fullness(opened.index.config.max_bytes) >= FULLNESS_MAX;
    if (opened.stopReading || isFull()) return;
    const start = { stream: this.stream.name, subject: `${this.stream.prefix}.>`, from: tail.position + 1 };
    opened.stopReading = readStream(this.parts.nats, start, ({ sequence, data }) => {
      try {
        tail.add(sequence, decodeChunkHeader(data));
      } catch (error) {
        this.complain(messageOf(error));
        return opened.stopReading?.();
      }
      if (this.problem === undefined) void this.sweepIfDue();
      if (!isFull()) return;
      opened.stopReading?.();
      opened.stopReading = undefined;
    });
  }

  private async sweepIfDue(): Promise<void> {
    const isDue = (): boolean => (this.opened?.tail.fullness(this.opened.index.config.max_bytes) ?? 0) >= this.sweepsAt;
    if (this.sweeping || !isDue() || this.parts.isDiskFull()) return;
    this.sweeping = true;
    try {
      for (await this.look(); this.opened && isDue(); await this.lookAfresh())
        await sweep(this.opened.tail.summaries.slice(), {
          ...this.opened,
          stream: this.stream,
          signal: this.parts.stopping,
        });
      this.problem = undefined;
    } catch (error) {
      this.complain(`its index takes no writes: ${messageOf(error)}`);
    } finally {
      this.sweeping = false;
    }
  }

  /** One that is under way may have begun too early. */
  private async lookAfresh(): Promise<void> {
    await this.looking;
    await this.look();
  }

  private complain(problem: string): void {
    if (problem !== this.problem && !this.parts.stopping.aborted)
      this.parts.log.warn({ history: this.name, problem }, "cannot index the history");
    this.problem = problem;
  }

  private close(): void {
    this.opened?.stopReading?.();
    this.opened = undefined;
  }
}
