/** First in, first out, without the cost of `Array.shift` on a long array. */
export class Queue<Item> {
  private incoming: Item[] = [];
  private outgoing: Item[] = [];

  get size(): number {
    return this.incoming.length + this.outgoing.length;
  }

  push(item: Item): void {
    this.incoming.push(item);
  }

  take(): Item | undefined {
    if (this.outgoing.length === 0) [this.outgoing, this.incoming] = [this.incoming.reverse(), this.outgoing];
    return this.outgoing.pop();
  }
}
