import { metricProblems } from "../../conditions/index.js";
import type { AnalysisMetric, AnalysisTemplate } from "../analysis.js";
import { isJsonObject, valueAt } from "../json.js";
import { SUBDOMAIN_LENGTH_MAX } from "../labels.js";
import type { Field } from "../problems.js";
import type { AnalysisArgument, AnalysisReference } from "../strategy.js";
import { checkName, checkUnique, type RuleContext } from "./common.js";

function checkArguments(args: AnalysisArgument[] | undefined, at: Field): void {
  const names = args?.map(({ name }) => name) ?? [];
  names.forEach((name, index) => {
    if (!/^[\w.-]+$/.test(name))
      at.child(index, "name").invalid(
        name,
        "must consist of letters, digits, '-', '_' or '.'",
        "use a name such as max-rate",
      );
  });
  checkUnique(names, (index) => at.child(index, "name"), "give each argument once");
}

export function checkAnalysisReference(reference: AnalysisReference | undefined, at: Field): void {
  if (!reference) return;
  const names = reference.templates.map(({ templateName }) => templateName);
  const fieldOf = (index: number): Field => at.child("templates", index, "templateName");
  names.forEach((name, index) => checkName(name, SUBDOMAIN_LENGTH_MAX, fieldOf(index)));
  checkUnique(names, fieldOf, "name each template once");
  checkArguments(reference.args, at.child("args"));
}

const METRIC_REMEDIES: [fields: RegExp, remedy: string][] = [
  [/Condition$/, "write an expression over result, such as result.failureRate < 0.05"],
  [/^(interval|initialDelay)$/, "write a duration such as 30s"],
  [/^count$|Limit$/, "change count, or the limits"],
  [/^provider$/, "give one provider, and make another metric for each of the others"],
];

/** The rules themselves live with the conditions, because a run applies them again once its arguments are filled in. */
function checkMetric(metric: AnalysisMetric, at: Field): void {
  if (metric.name === "") at.child("name").required("", "give the metric a name");
  for (const { field, message } of metricProblems(metric)) {
    const keys = field.split(/[.[\]]+/).map((key) => (/^\d+$/.test(key) ? Number(key) : key));
    const here = at.child(...keys);
    if (!here.isSound) continue;
    const value = valueAt(metric, keys.join("."));
    const [, remedy = `correct ${keys.at(-1)}`] = METRIC_REMEDIES.find(([fields]) => fields.test(field)) ?? [];
    // A provider's address or headers may hold a credential.
    if (value === undefined) here.required(message, remedy);
    else (keys[0] === "provider" && !isJsonObject(value) ? here.secret() : here).invalid(value, message, remedy);
  }
}

export function admitAnalysisTemplate(
  template: AnalysisTemplate,
  { at }: RuleContext<AnalysisTemplate>,
): AnalysisTemplate {
  const { args, metrics } = template.spec;
  const here = at.child("spec", "metrics");
  checkArguments(args, at.child("spec", "args"));
  metrics.forEach((metric, index) => checkMetric(metric, here.child(index)));
  checkUnique(
    metrics.map(({ name }) => name),
    (index) => here.child(index, "name"),
    "give each metric its own name",
  );
  return template;
}
