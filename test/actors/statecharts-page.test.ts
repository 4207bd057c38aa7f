import { expect, test } from "vitest";
import { CHARTS } from "../../actors/charts.js";
import { describeChart } from "../../actors/describe-chart.js";
import { statesOf, type ChartState } from "../../protocol/chart.js";
import { toMermaid, transitionLabel } from "../../services/cli/client/mermaid.js";

const INTRODUCTION = `# Statecharts

These diagrams are drawn from the machines that run. \`stadion chart ACTOR\` prints one, and \`npm run docs:charts\` writes this page again; a test fails while it is out of date.

An arrow reads \`event [guard] / actions\`. An arrow from a state that holds others applies in all of them, unless an inner state handles the event itself. Under each diagram is what a state does without leaving.`;

function stepsInPlace({ id, name, entry, exit, transitions }: ChartState): string[] {
  const steps = [
    ...(entry.length > 0 ? [`entry / ${entry.join(", ")}`] : []),
    ...(exit.length > 0 ? [`exit / ${exit.join(", ")}`] : []),
    ...transitions.filter(({ target }) => target === undefined).map(transitionLabel),
  ];
  return steps.length > 0 ? [`- **${id ? name : "any state"}**: ${steps.map((step) => `\`${step}\``).join("; ")}`] : [];
}

function sectionOf(kind: string, chart: ChartState): string {
  const steps = statesOf(chart).flatMap(stepsInPlace).join("\n");
  return [`## ${kind}`, `\`\`\`mermaid\n${toMermaid(chart)}\n\`\`\``, steps].filter(Boolean).join("\n\n");
}

const charts = Object.entries(CHARTS).map(([kind, machine]) => [kind, describeChart(machine)] as const);

test("docs/statecharts.md is current (if not: npm run docs:charts)", async () => {
  const page = [INTRODUCTION, ...charts.map(([kind, chart]) => sectionOf(kind, chart))].join("\n\n");
  await expect(`${page}\n`).toMatchFileSnapshot("../../docs/statecharts.md");
});
