import type { GatewayContext } from "../context.js";

/** Costly answers that are under way or fresh, so that ten open pages cost a gateway as much as one. */
export class SharedReads<Answer> {
  private readonly kept = new WeakMap<GatewayContext, Map<string, Promise<Answer>>>();

  /** `keptMs` says how long an answer is kept, given how long it took. A failure is not kept. */
  constructor(private readonly keptMs: (spentMs: number) => number) {}

  /** The caller must be authorized already, and `question` must hold all that the answer depends on. */
  get(context: GatewayContext, question: unknown, read: () => Promise<Answer>): Promise<Answer> {
    const answers = this.kept.get(context) ?? new Map<string, Promise<Answer>>();
    this.kept.set(context, answers);
    const key = JSON.stringify(question);
    const known = answers.get(key);
    if (known) return known;
    const [began, answer, forget] = [performance.now(), read(), (): void => void answers.delete(key)];
    answers.set(key, answer);
    answer.then(() => setTimeout(forget, this.keptMs(performance.now() - began)).unref(), forget);
    return answer;
  }
}
