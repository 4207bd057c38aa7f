import { hashText } from "../../../../protocol/addresses.js";
import { decode, encode } from "../../../../protocol/codec.js";
import type { HistoryStream } from "../../../lib/history/index.js";

const ATTEMPTS_MAX = 20;

/** The documents of one log's index. Any gateway may write them, since each change is a compare-and-set. */
export class Shelf {
  /** Callers do not know it, so they cannot choose request ids that crowd one bucket. */
  readonly salt: number;

  /** `id` differs for each log, and for each index of it. */
  constructor(
    private readonly stream: HistoryStream,
    readonly id: string,
  ) {
    this.salt = hashText(id);
  }

  async read<Document>(name: string): Promise<Document | undefined> {
    const stored = await this.stream.read(`${this.id}.${name}`);
    return stored && (decode(stored.bytes) as Document);
  }

  /** `change` returns undefined to leave it as it is. */
  async update<Document>(
    name: string,
    change: (document: Document | undefined) => Document | undefined | Promise<Document | undefined>,
  ): Promise<void> {
    const topic = `${this.id}.${name}`;
    for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
      const stored = await this.stream.read(topic);
      const changed = await change(stored && (decode(stored.bytes) as Document));
      if (changed === undefined) return;
      const result = await this.stream.write(topic, encode(changed), stored?.sequence ?? 0);
      if (result.outcome === "stored") return;
      if (result.outcome === "unknown") throw new Error(result.problem);
    }
    throw new Error(`other gateways keep changing ${name}`);
  }

  remove(name: string): Promise<void> {
    return this.stream.purgeTopic(`${this.id}.${name}`);
  }
}
