import { withArguments, type Outcome } from "../../protocol/conditions/index.js";
import type { AnalysisRunData } from "../../protocol/records/index.js";
import {
  ANALYSIS_METRICS_MAX,
  exceededLimit,
  formatProblem,
  metricProblems,
  RESOURCE_BYTES_MAX,
  type AnalysisRunSpec,
} from "../../protocol/resources/index.js";

type Request = NonNullable<AnalysisRunData["request"]>;

export const TOO_LARGE = `the templates, with their arguments, are larger than ${RESOURCE_BYTES_MAX / 1024} KiB`;

export function missingTemplates({ templates, fetched }: Request): string[] {
  return templates.filter((name) => !fetched.some((template) => template.name === name));
}

function refusal(message: string): Outcome<never> {
  return { ok: false, message };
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

/** Copies the fetched templates into a run's spec, with every argument filled in. */
export function mergeTemplates(request: Request): Outcome<AnalysisRunSpec> {
  // In the Fleet's order, not the order in which they arrived.
  const specs = [...new Set(request.templates)].flatMap((name) =>
    request.fetched.filter((template) => template.name === name).map(({ spec }) => spec),
  );
  const values = mergeArguments(request);
  if (!values.ok) return values;

  let unknown: string | undefined;
  let addedLength = 0;
  const metrics = withArguments(
    specs.flatMap((spec) => spec.metrics),
    (name) => {
      const value = values.value.get(name);
      if (value === undefined) unknown ??= name;
      addedLength += value?.length ?? 0;
      return addedLength > RESOURCE_BYTES_MAX ? "" : (value ?? "");
    },
  );
  if (unknown !== undefined) return refusal(`argument ${unknown} has no value: add it to the template's args`);
  if (addedLength > RESOURCE_BYTES_MAX || exceededLimit(metrics) === "size") return refusal(TOO_LARGE);
  if (metrics.length > ANALYSIS_METRICS_MAX) {
    return refusal(`the templates have ${metrics.length} metrics together: keep ${ANALYSIS_METRICS_MAX} or fewer`);
  }
  for (const [index, metric] of metrics.entries()) {
    if (metrics.findIndex(({ name }) => name === metric.name) < index) {
      return refusal(`metric ${metric.name} is in the templates twice: rename one`);
    }
    const [problem] = metricProblems(metric);
    if (problem) return refusal(`metric ${metric.name}: ${formatProblem(problem)}`);
  }

  const dryRunNames = specs.flatMap((spec) => spec.dryRun ?? []).map(({ metricName }) => metricName);
  // Argo's own spelling for "every metric" is the pattern `.*`.
  const isDryRun = (name: string): boolean =>
    [...dryRunNames, ...request.dryRunMetrics].some((each) => each === name || each === ".*");
  const dryRun = metrics.filter(({ name }) => isDryRun(name)).map(({ name }) => ({ metricName: name }));
  const args = [...values.value].map(([name, value]) => ({ name, value }));
  return { ok: true, value: { args, metrics, ...(dryRun.length > 0 && { dryRun }) } };
}
