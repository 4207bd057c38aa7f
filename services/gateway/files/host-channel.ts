import { randomUUID } from "node:crypto";
import type { NatsConnection } from "nats";
import { isFailure, StadionError } from "../../../protocol/errors.js";
import type { ChannelReply, ChannelRequest, FilesRequest } from "../../../protocol/messages/host-files.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { ask } from "../../lib/bus/index.js";

/** Well within the time after which a keeper gives a channel up. */
const TOUCH_EVERY_MS = 4000;

export async function askHost<Reply>(nats: NatsConnection, host: string, request: FilesRequest): Promise<Reply> {
  const whom = `the host "${host}"${request.type === "open" ? ", whose agent is away or older than cp and exec," : ""}`;
  const reply = await ask<Reply>(nats, subjects.toHost(host, hostTopics.files), request, whom);
  if (isFailure(reply)) throw new StadionError(reply.error.code, reply.error.message);
  return reply;
}

export interface HostChannel {
  /** Of a file. */
  bytes?: number;
  /** Each is fetched when the reader asks for it. One comes about once a second even if nothing has happened. */
  replies: AsyncIterable<ChannelReply>;
}

/** Opens a file or starts a command on a host. `closed` must be aborted in the end, and ends either. */
export async function openChannel(
  nats: NatsConnection,
  host: string,
  target: Omit<Extract<ChannelRequest, { type: "open" }>, "type" | "channel">,
  closed: AbortSignal,
): Promise<HostChannel> {
  const ids = { uid: target.uid, channel: randomUUID() };
  const tell = (type: "touch" | "close"): void => void askHost(nats, host, { type, ...ids }).catch(() => {});
  closed.throwIfAborted();
  closed.addEventListener("abort", () => tell("close"));
  const { bytes } = await askHost<ChannelReply>(nats, host, { type: "open", ...target, ...ids });
  if (!closed.aborted) {
    const touching = setInterval(tell, TOUCH_EVERY_MS, "touch");
    closed.addEventListener("abort", () => clearInterval(touching));
  }
  async function* replies(): AsyncGenerator<ChannelReply> {
    while (!closed.aborted) {
      const reply = await askHost<ChannelReply>(nats, host, { type: "pull", ...ids });
      yield reply;
      if (reply.exitCode !== undefined) return;
    }
  }
  return { bytes, replies: replies() };
}
