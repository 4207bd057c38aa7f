import { argumentsIn, withArguments, type Outcome } from "../../protocol/conditions/index.js";
import type { AnalysisRunData } from "../../protocol/records/index.js";
import {
  ANALYSIS_METRICS_MAX,
  exceededLimit,
  formatProblem,
  metricProblems,
  RESOURCE_BYTES_MAX,
  type AnalysisRunSpec,
} from "../../protocol/resources/index.js";
import { HIDDEN, spellingsOfArguments, withoutValues } from "../../protocol/secrets/index.js";
import { dryRunNames } from "./dry-run.js";
import { refusal } from "./providers.js";

type Request = NonNullable<AnalysisRunData["request"]>;

export const TOO_LARGE = `the templates, with their arguments, are larger than ${RESOURCE_BYTES_MAX / 1024} KiB`;

export function missingTemplates({ templates, fetched }: Request): string[] {
  return templates.filter((name) => !fetched.some((template) => template.name === name));
}

/** The Fleet's value beats a template's. Templates that disagree, with no word from the Fleet, are an error. */
function mergeArguments(request: Request): Outcome<Map<string, string>> {
  const fromFleet = new Map(Object.entries(request.args));
  const values = new Map(fromFleet);
  const declared = request.fetched.flatMap(({ spec }) => spec.args ?? []);
  for (const { name, value } of declared) {
    if (value === undefined || fromFleet.has(name)) continue;
    if ((values.get(name) ?? value) !== value) {
      return refusal(`the templates give argument ${name} different values: set it in the Fleet's args`);
    }
    values.set(name, value);
  }
  const unset = declared.find(({ name }) => !values.has(name));
  if (unset) return refusal(`argument ${unset.name} has no value: set it in the Fleet's args or in the template`);
  return { ok: true, value: values };
}

/** A problem quotes a field, and cuts a long one short, so an argument's start is hidden as well as the whole. */
function withoutArguments(message: string, values: Map<string, string>): string {
  const spellings = spellingsOfArguments([...values.values()]);
  const hidden = withoutValues(message, spellings);
  return spellings.length > 0 ? hidden.replace(/"(?:[^"\\]|\\.)*…"/g, HIDDEN) : hidden;
}

/** Copies the fetched templates into a run's spec, with every argument filled in. */
export function mergeTemplates(request: Request): Outcome<AnalysisRunSpec> {
  // In the Fleet's order, not the order in which they arrived.
  const specs = [...new Set(request.templates)].flatMap((name) =>
    request.fetched.filter((template) => template.name === name).map(({ spec }) => spec),
  );
  const values = mergeArguments(request);
  if (!values.ok) return values;

  const written = specs.flatMap((spec) => spec.metrics);
  const used = argumentsIn(written);
  const valueOf = (name: string): string => values.value.get(name) ?? "";
  const unknown = used.find((name) => !values.value.has(name));
  if (unknown !== undefined) return refusal(`argument ${unknown} has no value: add it to the template's args`);
  if (used.reduce((length, name) => length + valueOf(name).length, 0) > RESOURCE_BYTES_MAX) return refusal(TOO_LARGE);
  const metrics = withArguments(written, valueOf);
  if (exceededLimit(metrics) === "size") return refusal(TOO_LARGE);
  // The rules below pass over a field that still has an argument, and a limit that is no number would never be reached.
  const [nested] = argumentsIn(metrics);
  if (nested !== undefined) return refusal(`an argument's value holds {{args.${nested}}}: arguments do not nest`);
  if (metrics.length > ANALYSIS_METRICS_MAX) {
    return refusal(`the templates have ${metrics.length} metrics together: keep ${ANALYSIS_METRICS_MAX} or fewer`);
  }
  for (const [index, metric] of metrics.entries()) {
    if (metrics.findIndex(({ name }) => name === metric.name) < index) {
      return refusal(`metric ${metric.name} is in the templates twice: rename one`);
    }
    const [problem] = metricProblems(metric);
    if (problem) return refusal(`metric ${metric.name}: ${withoutArguments(formatProblem(problem), values.value)}`);
  }

  const rules = specs.flatMap((spec) => spec.dryRun ?? []).map(({ metricName }) => metricName);
  const names = metrics.map(({ name }) => name);
  const dry = dryRunNames([...rules, ...request.dryRunMetrics], names);
  if (!dry.ok) return dry;
  const dryRun = names.filter((name) => dry.value.has(name)).map((metricName) => ({ metricName }));
  const args = [...values.value].map(([name, value]) => ({ name, value }));
  return { ok: true, value: { args, metrics, ...(dryRun.length > 0 && { dryRun }) } };
}
