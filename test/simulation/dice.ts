export class Dice {
  constructor(private readonly random: () => number) {}

  /** From `least` to `most`, both included. */
  int(least: number, most: number): number {
    return least + Math.floor(this.random() * (most - least + 1));
  }

  chance(share: number): boolean {
    return this.random() < share;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.int(0, items.length - 1)]!;
  }

  /** One of the rows, each as likely as its weight. */
  row<Result>(rows: [weight: number, name: string, act: () => Result][]): [name: string, act: () => Result] {
    const drawn = this.weighted(Object.fromEntries(rows.map(([weight], index) => [index, weight])));
    const [, name, act] = rows[Number(drawn)]!;
    return [name, act];
  }

  /** One of the names, each as likely as its weight. */
  weighted<Name extends string>(weights: Record<Name, number>): Name {
    const entries = Object.entries(weights) as [Name, number][];
    let left = this.random() * entries.reduce((sum, [, weight]) => sum + weight, 0);
    return (entries.find(([, weight]) => (left -= weight) < 0) ?? entries[0]!)[0];
  }
}
