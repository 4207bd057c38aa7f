import { decode, encode } from "../../../protocol/codec.js";
import type { World } from "../world.js";
import { Process } from "./clock.js";

/** A matchmaker that sends whatever comes back, and never sends again. */
export class Flood {
  sent = 0;
  busy = 0;
  /** How long each answer but Busy took. */
  readonly waits: number[] = [];
  private readonly process: Process;
  private readonly inbox: string;
  private readonly data: Uint8Array;

  constructor(
    private readonly world: World,
    private readonly subject: string,
    body: object,
  ) {
    this.process = new Process("flood", world.clock);
    this.inbox = `_INBOX.flood-${world.newUid()}`;
    this.data = Buffer.from(encode(body));
    world.network.subscribe(this.process, `${this.inbox}.*.*`, ({ subject: to, data }) => {
      if ((decode(data) as any).error?.code === "Busy") this.busy++;
      else this.waits.push(world.clock.now() - Number(to.split(".")[2]));
    });
  }

  burst(count: number): void {
    const { world, subject, data } = this;
    for (let left = count; left > 0; left--)
      world.network.publish(this.process, {
        subject,
        data,
        reply: `${this.inbox}.${world.clock.now()}.${++this.sent}`,
      });
  }

  /** Returns the way to end it. */
  keepUp(count: number, everyMs: number): () => void {
    let cancel: () => void;
    const send = (): void => {
      this.burst(count);
      cancel = this.process.after(everyMs, send);
    };
    send();
    return () => cancel();
  }
}
