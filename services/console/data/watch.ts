import { useRef, useState } from "preact/hooks";
import type { Inspection, Transition } from "../../../protocol/messages/index.js";
import { apiPath, type ActorName } from "./addresses.js";
import { open, RETRY_MS } from "./api.js";
import { sleep, useWhileVisible } from "./signal.js";

const REDRAW_MS = 100;
/** Each line costs the supervisor work, so above this rate the page disconnects for a while. */
const LINES_PER_SECOND_MAX = 400;
const FLOOD_PAUSE_MS = 5000;

/**
 * Delivers an actor's transitions as they are committed, and says whether some are skipped for their rate.
 * `withMembers` adds those of a pool's sets and servers.
 */
export function useTransitions(actor: ActorName, hear: (heard: Transition[]) => void, withMembers = false): boolean {
  const path = apiPath(actor, "inspect", { watch: "true", ...(withMembers && { members: "true" }) });
  const [isSampled, setSampled] = useState(false);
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
        setSampled(false);
      }
      if ((heard += lines.length) > LINES_PER_SECOND_MAX) return reader.cancel().then(() => true);
      await sleep(REDRAW_MS, signal);
    }
    return false;
  }

  useWhileVisible(
    async (signal) => {
      while (!signal.aborted) {
        const wasFlooded = await listen(signal).catch(() => false);
        setSampled(wasFlooded);
        await sleep(wasFlooded ? FLOOD_PAUSE_MS : RETRY_MS, signal);
      }
    },
    [path],
  );
  return isSampled;
}
