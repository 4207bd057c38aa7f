/** The latest changes to one kind. A watch is a position in it, so a slow reader costs no buffer of its own. */
export class History<Entry extends { version: number }> {
  /** The position of the oldest entry, and the one that the next entry gets. Positions never wrap. */
  start = 0;
  end = 0;
  /** Every change after this version is still here. Nothing is kept until `open`. */
  floor = Infinity;
  /** The memory that only the history holds. */
  bytes = 0;
  private readonly ring: (Entry | undefined)[] = [];
  private readonly weights: number[] = [];
  private readonly waiters = new Set<() => void>();

  constructor(
    private readonly lengthMax: number,
    private readonly bytesMax: number,
  ) {}

  open(version: number): void {
    this.floor = version;
  }

  /** For when the read model is replaced: no watch can go on from here. */
  close(): void {
    this.floor = Infinity;
    this.wake();
  }

  isOpen(): boolean {
    return this.floor !== Infinity;
  }

  push(entry: Entry, bytes = 0): void {
    if (!this.isOpen()) return;
    if (this.end - this.start === this.lengthMax) this.dropOldest();
    const slot = this.end++ % this.lengthMax;
    this.ring[slot] = entry;
    this.weights[slot] = 0;
    this.charge(bytes);
    if (this.waiters.size > 0) this.wake();
  }

  /** Counts memory that is held until every entry so far has gone. */
  charge(bytes: number): void {
    if (!this.isOpen() || this.start === this.end) return;
    const slot = (this.end - 1) % this.lengthMax;
    this.weights[slot] = (this.weights[slot] ?? 0) + bytes;
    this.bytes += bytes;
    while (this.bytes > this.bytesMax) this.dropOldest();
  }

  at(position: number): Entry | undefined {
    return position < this.start || position >= this.end ? undefined : this.ring[position % this.lengthMax];
  }

  /** Where the changes after a version begin. Undefined if some of them are no longer here. */
  positionAfter(version: number): number | undefined {
    if (version < this.floor) return undefined;
    let [low, high] = [this.start, this.end];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if ((this.at(middle)?.version ?? Infinity) <= version) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Calls back once, at the next entry or on closing. The result cancels that. */
  onNext(wake: () => void): () => void {
    this.waiters.add(wake);
    return () => this.waiters.delete(wake);
  }

  private dropOldest(): void {
    const slot = this.start++ % this.lengthMax;
    this.floor = this.ring[slot]?.version ?? this.floor;
    this.bytes -= this.weights[slot] ?? 0;
    this.ring[slot] = undefined;
  }

  private wake(): void {
    const waiters = [...this.waiters];
    this.waiters.clear();
    for (const wake of waiters) wake();
  }
}
