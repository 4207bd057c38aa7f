import { useEffect } from "preact/hooks";
import { PULSE, type Pulse } from "../../../protocol/console.js";
import { messageOf } from "../../../protocol/errors.js";
import { mainRequest, NO_ANSWER, open, recoveries, RequestError, session, withDeadline } from "./api.js";
import { Signal, sleep, useWhileVisible } from "./signal.js";

/** A page that is neither live nor has a `cause` is finding out, as it does at first and after it was hidden. */
export interface Liveness {
  isLive: boolean;
  cause?: string;
  /** With a cause, when what the page shows was last known to be true. */
  seenAt?: number;
}

const CHECKING: Liveness = { isLive: false };
const LIVE: Liveness = { isLive: true };

/** Changes only when the verdict does, since every badge follows it. */
export const liveness = new Signal(CHECKING);

let lastPulse = CHECKING;
let liveAt: number | undefined;

function judge(): void {
  const { answeredAt, failure } = mainRequest.value;
  const cause = lastPulse.cause ?? (failure && `this page's data could not be had: ${failure}`);
  const before = liveness.value;
  if (!cause) return liveness.set(lastPulse);
  if (cause === before.cause) return;
  const seenAt = lastPulse.cause ? lastPulse.seenAt : answeredAt;
  // A tab that was hidden has older data than the gateway has.
  const since = before.cause ? before.seenAt : seenAt && Math.min(seenAt, answeredAt ?? seenAt);
  liveness.set({ isLive: false, cause, seenAt: since });
}

function note(pulse: Liveness): void {
  if (pulse.isLive) liveAt = Date.now();
  if (pulse.isLive && lastPulse.cause) recoveries.set(recoveries.value + 1);
  // An outage lasts until it is seen to have ended.
  if (pulse !== CHECKING || !lastPulse.cause) lastPulse = pulse;
  judge();
}

const lost = (cause: string): Liveness => ({ isLive: false, cause, seenAt: liveAt });

async function askGateway(signal: AbortSignal): Promise<Liveness> {
  try {
    const response = await open("/pulse", { signal: withDeadline(signal) });
    const { isLive, cause, ageMs } = (await response.json()) as Pulse;
    if (!cause) return isLive ? LIVE : CHECKING;
    return { isLive, cause, seenAt: ageMs === undefined ? undefined : Date.now() - ageMs };
  } catch (error) {
    return lost(error instanceof RequestError && error.code > 0 ? messageOf(error) : NO_ANSWER);
  }
}

/** Counted in ticks, so that a page that was itself held up reads the answer before it blames the gateway. */
async function awaitSilence(signal: AbortSignal): Promise<void> {
  for (let waited = 0; waited < PULSE.silenceMs; waited += PULSE.tickMs) await sleep(PULSE.tickMs, signal);
  if (!signal.aborted) note(lost(NO_ANSWER));
}

async function followPulse(signal: AbortSignal): Promise<void> {
  signal.addEventListener("abort", () => note(CHECKING));
  while (!signal.aborted) {
    const answered = new AbortController();
    void awaitSilence(AbortSignal.any([signal, answered.signal]));
    const pulse = await askGateway(signal);
    answered.abort();
    if (!signal.aborted && session.value) note(pulse);
    await sleep(PULSE.everyMs, signal);
  }
}

/** Keeps `liveness` up to date. The frame around every page calls it, so that no page has to. */
export function usePulse(): void {
  useWhileVisible(followPulse, []);
  useEffect(judge, [mainRequest.use()]);
}
