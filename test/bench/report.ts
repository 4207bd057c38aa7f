export function percentile(values: number[], percent: number): number {
  const sorted = values.toSorted((left, right) => left - right);
  const position = ((sorted.length - 1) * percent) / 100;
  const [below, above] = [sorted[Math.floor(position)]!, sorted[Math.ceil(position)]!];
  return below + (above - below) * (position % 1);
}

export type Target = { atLeast: number } | { atMost: number };

export interface Figure {
  name: string;
  /** "%" and "×" are ratios. */
  unit: string;
  samples: number[];
  target?: Target;
}

const digits = (value: number): string =>
  value.toLocaleString("en-US", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

function verdict({ samples, target, unit }: Figure): string {
  if (!target) return "";
  const median = percentile(samples, 50);
  const [sign, bound, isMet] =
    "atLeast" in target
      ? ["≥", target.atLeast, median >= target.atLeast]
      : ["≤", target.atMost, median <= target.atMost];
  return `target ${sign} ${bound} ${unit}: ${isMet ? "met" : "MISSED"}`;
}

/** One case's figures, in the order in which they were first measured. */
export class Report {
  readonly figures: Figure[] = [];

  add(name: string, value: number, unit: string, target?: Target): number {
    const known = this.figures.find((figure) => figure.name === name);
    if (known) known.samples.push(value);
    else this.figures.push({ name, unit, samples: [value], target });
    return value;
  }

  /** A ratio is taken within one repeat, so that both its sides met the same noise. */
  percent(name: string, value: number, floor: number, atLeast?: number): void {
    this.add(`  ${name}`, (100 * value) / floor, "%", atLeast === undefined ? undefined : { atLeast });
  }

  times(name: string, value: number, floor: number, atMost?: number): void {
    this.add(`  ${name}`, value / floor, "×", atMost === undefined ? undefined : { atMost });
  }

  toString(): string {
    const line = (figure: Figure) => {
      const [least, median, most] = [0, 50, 100].map((percent) => digits(percentile(figure.samples, percent)));
      const spread = figure.samples.length > 1 ? `${least} to ${most}` : "once";
      const columns = [figure.name.padEnd(58), median!.padStart(9), figure.unit.padEnd(4), spread.padEnd(20)];
      return `  ${columns.join(" ")} ${verdict(figure)}`.trimEnd();
    };
    return this.figures.map(line).join("\n");
  }
}
