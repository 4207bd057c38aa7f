import type { Histogram } from "../../../protocol/histogram.js";
import { METRICS, type MetricName } from "./catalogue.js";

export type MetricLabels = Record<string, string>;

export const CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8";

function formatLabels(labels: MetricLabels): string {
  const escape = (value: string): string => value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${escape(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}

/**
 * One scrape, in Prometheus' text format. prom-client cannot take a histogram that was counted elsewhere, nor
 * leave a metric untyped, and both are needed.
 */
export class Exposition {
  private readonly families = new Map<MetricName, string[]>();
  /** Whether a series was left out because its reader may not see its namespace. */
  hasWithheld = false;

  constructor(private readonly reader: { namespaces?: string[] } = {}) {}

  /** Its reader showed no token. */
  get isAnonymous(): boolean {
    return this.reader.namespaces?.length === 0;
  }

  add(name: MetricName, labels: MetricLabels, value: number | boolean): void {
    this.line(name, "", labels, Number(value));
  }

  /** One sample for each entry, told apart by one more label. */
  addEach(name: MetricName, labels: MetricLabels, label: string, values: Record<string, number>): void {
    for (const [key, value] of Object.entries(values)) this.add(name, { ...labels, [label]: key }, value);
  }

  addHistogram(name: MetricName, labels: MetricLabels, { bounds, counts, sum }: Histogram): void {
    let total = 0;
    for (const [bucket, count] of counts.entries()) {
      this.line(name, "_bucket", { ...labels, le: String(bounds[bucket] ?? "+Inf") }, (total += count));
    }
    this.line(name, "_sum", labels, sum);
    this.line(name, "_count", labels, total);
  }

  toString(): string {
    const texts = [...this.families].map(([name, lines]) => {
      const [type, help] = METRICS[name];
      return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
    });
    return texts.join("");
  }

  private line(name: MetricName, suffix: string, labels: MetricLabels, value: number): void {
    if (labels.namespace !== undefined && this.reader.namespaces?.includes(labels.namespace) === false) {
      this.hasWithheld = true;
      return;
    }
    const lines = this.families.get(name) ?? [];
    if (lines.push(`${name}${suffix}${formatLabels(labels)} ${value}\n`) === 1) this.families.set(name, lines);
  }
}
