/** `waitLoadedSeconds` in the typed client. It has its grant first, so that no failure during the wait loses that. */
import { isFailure } from "../../protocol/errors.js";
import type { AllocationSender, Attempt, Clock, ResendCause } from "../lib/bus/index.js";

/** Each question is held this long at most, so that one which a failover has lost is soon asked again. */
const ROUND_MS = 3000;
/** An answer that comes this much before its round is over says that the match has ended. */
const EARLY_MS = 100;

export interface LoadQuestion {
  seconds: number;
  /** Repeats the granted request. Its deadline has passed, so it can take no server. */
  compose(waitLoadedSeconds: number, cause?: ResendCause): Attempt;
  signal?: AbortSignal;
}

export async function hasLoaded(sender: AllocationSender, clock: Clock, question: LoadQuestion): Promise<boolean> {
  const { signal } = question;
  const until = clock.now() + question.seconds * 1000;
  for (;;) {
    signal?.throwIfAborted();
    let roundEndsAt = until;
    const sent = sender.send({
      compose(_wait, _deadline, cause) {
        const now = clock.now();
        roundEndsAt = Math.min(until, now + ROUND_MS);
        return question.compose(Math.max(0, roundEndsAt - now) / 1000, cause);
      },
      waitSeconds: 0,
      heldMs: ROUND_MS,
      deadline: Math.ceil(clock.wall() + until - clock.now()),
      retriesBusy: true,
    });
    const withdraw = (): void => void sent.withdraw();
    signal?.addEventListener("abort", withdraw);
    const reply = await sent.reply;
    signal?.removeEventListener("abort", withdraw);
    signal?.throwIfAborted();
    if (isFailure(reply) || reply.loaded !== false) return !isFailure(reply) && reply.loaded === true;
    const now = clock.now();
    if (now >= until || now < roundEndsAt - EARLY_MS) return false;
  }
}
