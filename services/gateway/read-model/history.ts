/** The latest changes to one kind. A watch is a position in it, so a slow reader costs no buffer of its own. */
export class History<Entry extends { version: number }> {
  /** The position that the next entry gets. Positions never wrap. */
  end = 0;
  /** Every change after this version is still here. Nothing is kept until `open`. */
  floor = Infinity;
  private readonly ring: Entry[] = [];
  private readonly waiters = new Set<() => void>();

  constructor(private readonly lengthMax: number) {}

  get start(): number {
    return Math.max(0, this.end - this.lengthMax);
  }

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

  push(entry: Entry): void {
    if (!this.isOpen()) return;
    const slot = this.end++ % this.lengthMax;
    this.floor = this.ring[slot]?.version ?? this.floor;
    this.ring[slot] = entry;
    if (this.waiters.size > 0) this.wake();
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

  private wake(): void {
    const waiters = [...this.waiters];
    this.waiters.clear();
    for (const wake of waiters) wake();
  }
}
