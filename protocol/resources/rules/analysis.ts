import { conditionTemplateError, hasArgument, jsonPathError, withArguments } from "../../conditions/index.js";
import type { AnalysisMetric, AnalysisProvider, AnalysisTemplate, WebProvider } from "../analysis.js";
import { parseDuration } from "../durations.js";
import { SUBDOMAIN_LENGTH_MAX } from "../labels.js";
import { MEASUREMENT_INTERVAL_MS_MIN } from "../limits.js";
import { Findings, type Field, type Problem } from "../problems.js";
import type { AnalysisArgument, AnalysisReference } from "../strategy.js";
import { checkUniqueNames, checkExactlyOne, checkHttpUrl, checkName, checkUnique, type RuleContext } from "./common.js";

/** A misspelt argument would be sent as it is, and a query that matches nothing can pass. */
function checkBraces(text: string, at: Field): void {
  if (withArguments(text, () => "").includes("{{"))
    at.secret().invalid(text, "has a {{ that begins no argument", "write {{args.NAME}}");
}

function checkArguments(args: AnalysisArgument[] = [], at: Field): void {
  args.forEach(({ name }, index) => {
    if (!/^[\w.-]+$/.test(name))
      at.child(index, "name").invalid(
        name,
        "must consist of letters, digits, '-', '_' or '.'",
        "use a name such as max-rate",
      );
  });
  checkUniqueNames(args, at, "give each argument once");
}

export function checkAnalysisReference(reference: AnalysisReference | undefined, at: Field): void {
  if (!reference) return;
  const names = reference.templates.map(({ templateName }) => templateName);
  const fieldOf = (index: number): Field => at.child("templates", index, "templateName");
  names.forEach((name, index) => checkName(name, SUBDOMAIN_LENGTH_MAX, fieldOf(index)));
  checkUnique(names, fieldOf, "name each template once");
  checkArguments(reference.args, at.child("args"));
}

function checkHeaders(headers: WebProvider["headers"], at: Field): void {
  headers?.forEach(({ key, value }, index) => {
    const here = at.secret().child(index);
    if (!hasArgument(key) && !/^[\w!#$%&'*+.^`|~-]+$/.test(key))
      here.child("key").invalid(key, "is not a header name", "use a name such as Authorization");
    if (/[\r\n\0]/.test(value)) here.child("value").invalid(value, "must be one line", "remove the line break");
  });
}

function checkWeb(web: WebProvider, at: Field): void {
  const { url, method = "GET", headers, body, jsonBody, jsonPath } = web;
  if (!hasArgument(url)) checkHttpUrl(url, at.child("url"));
  checkBraces(url, at.child("url"));
  checkHeaders(headers, at.child("headers"));
  if (body && jsonBody !== undefined)
    at.child("jsonBody").forbidden(undefined, "may not be given together with body", "keep one of them");
  if ((body || jsonBody !== undefined) && method === "GET" && at.child("method").isSound) {
    at.child(body ? "body" : "jsonBody").forbidden(undefined, "a GET request has no body", "set method: POST or PUT");
  }
  const pathFault = jsonPath && !hasArgument(jsonPath) && jsonPathError(jsonPath);
  if (pathFault) at.child("jsonPath").invalid(jsonPath, pathFault, 'write a path such as "{$.a.b}"');
}

function checkProvider(provider: AnalysisProvider, at: Field): void {
  const { web, prometheus } = provider;
  checkExactlyOne(provider, ["web", "prometheus", "fleetHealth", "matches"], at);
  if (web) checkWeb(web, at.child("web"));
  if (!prometheus) return;
  if (!hasArgument(prometheus.address)) checkHttpUrl(prometheus.address, at.child("prometheus", "address"));
  if (!prometheus.query.trim()) at.child("prometheus", "query").required("", "add an instant query");
  checkBraces(prometheus.query, at.child("prometheus", "query"));
  checkHeaders(prometheus.headers, at.child("prometheus", "headers"));
}

function checkMatches(metric: AnalysisMetric, at: Field): void {
  const { matches } = metric.provider;
  if (!matches) return;
  const here = at.child("provider", "matches");
  const { minMatches = 1, maxIncrease = 0 } = matches;
  if (!hasArgument(minMatches) && !/^[1-9]\d{0,8}$/.test(String(minMatches)))
    here.child("minMatches").invalid(minMatches, "must be a whole number, 1 or more", "write a number such as 50");
  const isShare = String(maxIncrease).trim() !== "" && Number(maxIncrease) >= 0 && Number(maxIncrease) < 1;
  if (!hasArgument(maxIncrease) && !isShare)
    here.child("maxIncrease").invalid(maxIncrease, "must be at least 0, and below 1", "write 0.02 for 2 in 100");
  for (const key of ["successCondition", "failureCondition"] as const) {
    if (!metric[key]) continue;
    const remedy = "remove it, and set minMatches and maxIncrease";
    at.child(key).forbidden(metric[key], "the matches provider gives its own verdict", remedy);
  }
}

type Limit = "count" | "failureLimit" | "inconclusiveLimit" | "consecutiveErrorLimit" | "consecutiveSuccessLimit";

function checkLimits(metric: AnalysisMetric, at: Field): void {
  /** NaN for a value that is not known, so that every comparison with it fails and nothing more is reported. */
  const read = (key: Limit, min: number = 0): number => {
    const value = metric[key] ?? 0;
    if (hasArgument(value) || !at.child(key).isSound) return NaN;
    if (/^-?\d{1,10}$/.test(String(value)) && Number(value) >= min) return Number(value);
    at.child(key).invalid(value, `must be a whole number, ${min} or more`, "write a number, or {{args.NAME}}");
    return NaN;
  };
  const count = read("count");
  const failures = read("failureLimit", -1);
  const inconclusive = read("inconclusiveLimit");
  const successes = read("consecutiveSuccessLimit");
  read("consecutiveErrorLimit");
  if (count > 1 && !metric.interval)
    at.child("interval").required("a count above 1 needs an interval", "add an interval such as 30s");
  if (failures === -1 && successes === 0) {
    at.child("failureLimit").invalid(
      -1,
      "failureLimit and consecutiveSuccessLimit may not both be off",
      "set consecutiveSuccessLimit, or a failureLimit of 0 or more",
    );
  }
  const measurements = count === 0 && !metric.interval ? 1 : count;
  if (measurements > 0 && measurements <= failures && successes === 0)
    at.warn(`${at.name} cannot fail: it allows ${failures} failures in ${measurements} measurements`);
  const needed = Math.max(inconclusive, Math.max(0, failures) + successes);
  if (count > 0 && count < needed) {
    at.child("count").invalid(
      count,
      "must be at least inconclusiveLimit, and at least failureLimit plus consecutiveSuccessLimit",
      `raise it to ${needed}, or lower the limits`,
    );
  }
}

function checkMetric(metric: AnalysisMetric, at: Field): void {
  if (metric.name === "") at.child("name").required("", "give the metric a name");
  for (const [key, minMs] of [
    ["initialDelay", 0],
    ["interval", MEASUREMENT_INTERVAL_MS_MIN],
  ] as const) {
    const duration = metric[key];
    if (!duration || hasArgument(duration) || (parseDuration(duration) ?? -1) >= minMs) continue;
    at.child(key).invalid(
      duration,
      `must be a duration${minMs ? ` of at least ${minMs}ms` : ""}`,
      "write a value such as 30s or 5m",
    );
  }
  for (const key of ["successCondition", "failureCondition"] as const) {
    const fault = metric[key] && conditionTemplateError(metric[key]);
    if (fault)
      at.child(key).invalid(metric[key], fault, "write an expression over result, such as result.failureRate < 0.05");
  }
  checkLimits(metric, at);
  checkMatches(metric, at);
  checkProvider(metric.provider, at.child("provider"));
}

/** The same rules as on a template, for a run to apply once it has filled in the arguments. */
export function metricProblems(metric: AnalysisMetric): Problem[] {
  const findings = new Findings();
  checkMetric(metric, findings.root);
  return findings.list();
}

export function admitAnalysisTemplate(
  template: AnalysisTemplate,
  { at }: RuleContext<AnalysisTemplate>,
): AnalysisTemplate {
  const { args, metrics } = template.spec;
  const here = at.child("spec", "metrics");
  checkArguments(args, at.child("spec", "args"));
  metrics.forEach((metric, index) => checkMetric(metric, here.child(index)));
  checkUniqueNames(metrics, here, "give each metric its own name");
  return template;
}
