import { Admission, QueueBudget, type Clock } from "../../lib/bus/index.js";

const CONTROL_BYTES_MAX = 64 * 1024 * 1024;
const CALLED_LASTS_MS = 100;

/** What waits in all shards of one supervisor. Allocations are counted apart, so that they take nobody else's room. */
export class Load {
  readonly allocations: QueueBudget;
  private readonly control = { messages: 0, bytes: 0 };
  /** When a matchmaker's request last came. */
  private calledAt = -Infinity;
  private readonly admission: Admission;

  constructor(
    private readonly messagesMax: number,
    private readonly clock: Clock,
  ) {
    this.allocations = new QueueBudget(messagesMax);
    this.admission = new Admission(messagesMax);
  }

  get messages(): number {
    return this.allocations.messages + this.control.messages;
  }

  get isBeingCalled(): boolean {
    return this.clock.now() - this.calledAt <= CALLED_LASTS_MS;
  }

  noteCall(): void {
    this.calledAt = this.clock.now();
  }

  addControl(bytes: number, sign: 1 | -1): void {
    this.control.messages += sign;
    this.control.bytes += sign * bytes;
  }

  /** Messages between actors finish work that was already admitted, so new requests are turned away first. */
  refusesControl(isNewRequest: boolean): boolean {
    const { messages, bytes } = this.control;
    const isFull = isNewRequest ? this.admission.refuses(messages, this.clock.now()) : messages >= 2 * this.messagesMax;
    return isFull || bytes >= CONTROL_BYTES_MAX;
  }
}
