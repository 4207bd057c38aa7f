import { useEffect, useRef, useState } from "preact/hooks";
import type { Inspection, Transition } from "../../../protocol/messages/index.js";
import { apiPath, type ActorName } from "./addresses.js";
import { open, RETRY_MS, usePoll, type Polled, type PollOptions } from "./api.js";
import { withConnection } from "./connections.js";
import { sleep, useWhileVisible } from "./signal.js";

const REDRAW_MS = 100;
/** Each line costs the supervisor work, so above this rate the page disconnects for a while. */
const LINES_PER_SECOND_MAX = 400;
const FLOOD_PAUSE_MS = 5000;

/** Why a stream misses transitions: they come too fast, or other windows have all of the browser's streams. */
export type Shortfall = "flooded" | "crowded";

type Hear = (heard: Transition[]) => void;

/** Asks for an actor's inspection each second, and delivers the transitions that its shard remembers. */
export function useInspection(actor: ActorName | undefined, hear: Hear, options?: PollOptions): Polled<Inspection> {
  const polled = usePoll<Inspection>(actor && apiPath(actor, "inspect"), options);
  useEffect(() => polled.data && hear(polled.data.history), [polled.data]);
  return polled;
}

/** Delivers an actor's transitions as they are committed. `withMembers` adds those of a pool's sets and servers. */
export function useTransitions(actor: ActorName, hear: Hear, withMembers = false): Shortfall | undefined {
  const path = apiPath(actor, "inspect", { watch: "true", ...(withMembers && { members: "true" }) });
  const [shortfall, setShortfall] = useState<Shortfall>();
  const listener = useRef(hear);
  listener.current = hear;

  /** Resolves to true if it disconnected because lines came too fast. */
  async function listen(signal: AbortSignal): Promise<boolean> {
    const { body } = await open(path, { signal });
    const reader = (body as ReadableStream<BufferSource>).pipeThrough(new TextDecoderStream()).getReader();
    let [rest, second, heard] = ["", Date.now(), 0];
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop() ?? "";
      const parsed = lines.slice(-LINES_PER_SECOND_MAX).map((line) => JSON.parse(line) as Inspection | Transition);
      listener.current(parsed.flatMap((line) => ("history" in line ? line.history : line)));
      if (Date.now() - second > 1000) {
        [second, heard] = [Date.now(), 0];
        setShortfall(undefined);
      }
      if ((heard += lines.length) > LINES_PER_SECOND_MAX) return reader.cancel().then(() => true);
      await sleep(REDRAW_MS, signal);
    }
    return false;
  }

  useWhileVisible(
    async (signal) => {
      while (!signal.aborted) {
        const waiting = setTimeout(() => setShortfall("crowded"), RETRY_MS);
        const wasFlooded = await withConnection("stream", signal, () => {
          clearTimeout(waiting);
          setShortfall((last) => (last === "crowded" ? undefined : last));
          return listen(signal);
        }).catch(() => false);
        clearTimeout(waiting);
        setShortfall(wasFlooded ? "flooded" : undefined);
        await sleep(wasFlooded ? FLOOD_PAUSE_MS : RETRY_MS, signal);
      }
    },
    [path],
  );
  return shortfall;
}
