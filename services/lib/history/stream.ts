import { headers, NatsError, type ApiError, type NatsConnection, type StreamInfo } from "nats";
import { decode } from "../../../protocol/codec.js";
import { messageOf } from "../../../protocol/errors.js";
import type { HistoryLog } from "../../../protocol/records/index.js";
import {
  isMissingMessage,
  STREAM,
  STREAM_NOT_FOUND,
  streamsOf,
  WRONG_LAST_SEQUENCE,
  type AppendResult,
} from "../journal/index.js";
import type { ShardHistory } from "./port.js";

const ANSWER_MS_MAX = 3000;

export interface Stored {
  sequence: number;
  bytes: Uint8Array;
}

/** One of the history's streams. Its leader answers every read. */
export class HistoryStream {
  readonly name: string;
  readonly prefix: string;

  constructor(
    private readonly nats: NatsConnection,
    log: HistoryLog,
    part: "log" | "index",
  ) {
    this.name = `${STREAM}_${log.toUpperCase()}${part === "index" ? "_INDEX" : ""}`;
    this.prefix = `stadion.v1.history.${log}.${part}`;
  }

  async info(): Promise<StreamInfo | undefined> {
    try {
      const info = await (await streamsOf(this.nats)).info(this.name);
      // During an election any node answers, also one that is behind.
      if (info.config.num_replicas > 1 && !info.cluster?.leader) throw new Error(`${this.name} has no leader`);
      return info;
    } catch (error) {
      if (error instanceof NatsError && error.api_error?.err_code === STREAM_NOT_FOUND) return undefined;
      throw error;
    }
  }

  /** By its sequence, or the last of a topic. */
  async read(which: number | string): Promise<Stored | undefined> {
    const query = typeof which === "number" ? { seq: which } : { last_by_subj: `${this.prefix}.${which}` };
    const reply = await this.nats.request(`$JS.API.STREAM.MSG.GET.${this.name}`, JSON.stringify(query), {
      timeout: ANSWER_MS_MAX,
    });
    // Not the library's `getMessage`, which decodes base64 a byte at a time.
    const { message, error } = reply.json<{ message: { seq: number; data?: string }; error?: ApiError }>();
    if (!error) return { sequence: message.seq, bytes: Buffer.from(message.data ?? "", "base64") };
    const failure = Object.assign(new NatsError(error.description, String(error.code)), { api_error: error });
    if (isMissingMessage(failure)) return undefined;
    throw failure;
  }

  /** Only if the topic's last message has the sequence `after`. Never rejects. */
  async write(topic: string, bytes: Uint8Array, after: number): Promise<AppendResult> {
    const fence = headers();
    fence.set("Nats-Expected-Last-Subject-Sequence", String(after));
    try {
      const reply = await this.nats.request(`${this.prefix}.${topic}`, bytes, {
        headers: fence,
        timeout: ANSWER_MS_MAX,
      });
      const { seq, error } = decode(reply.data, "json") as { seq: number; error?: ApiError };
      if (!error) return { outcome: "stored", sequence: seq };
      if (WRONG_LAST_SEQUENCE.includes(error.err_code ?? 0)) return { outcome: "refused" };
      return { outcome: "unknown", problem: error.description };
    } catch (error) {
      return { outcome: "unknown", problem: messageOf(error) };
    }
  }

  async purgeTopic(topic: string): Promise<void> {
    await (await streamsOf(this.nats)).purge(this.name, { filter: `${this.prefix}.${topic}` });
  }

  async purgeBelow(sequence: number): Promise<void> {
    await (await streamsOf(this.nats)).purge(this.name, { seq: sequence });
  }
}

export function natsHistory(nats: NatsConnection): ShardHistory {
  const streamOf = (log: HistoryLog): HistoryStream => new HistoryStream(nats, log, "log");
  return {
    last: (log, shard) => streamOf(log).read(String(shard)),
    append: (log, shard, chunk, after) => streamOf(log).write(String(shard), chunk, after),
  };
}
