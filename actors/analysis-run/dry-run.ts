import { RE2JS } from "re2js";
import { attempt, stepBudget, type Outcome } from "../../protocol/conditions/index.js";
import { shown } from "../../protocol/resources/index.js";

const PATTERN_LENGTH_MAX = 256;

/** RE2 is the syntax that Argo Rollouts' templates are written in, and its time is linear in the name. */
function namesMatching(pattern: string, names: string[], spend: (steps: number) => void): string[] {
  if (pattern.length > PATTERN_LENGTH_MAX) throw new Error(`it is longer than ${PATTERN_LENGTH_MAX} characters`);
  const compiled = RE2JS.compile(pattern);
  spend(compiled.programSize() * (names.join().length + 1));
  return names.filter((name) => compiled.test(name));
}

/** The metrics that never count. A rule that is a metric's name means that one alone, so that no other gate is opened. */
export function dryRunNames(rules: string[], names: string[]): Outcome<Set<string>> {
  const chosen = new Set<string>();
  const spend = stepBudget();
  for (const rule of new Set(rules)) {
    const matched = attempt(() => (names.includes(rule) ? [rule] : namesMatching(rule, names, spend)));
    if (!matched.ok || matched.value.length === 0) {
      const problem = matched.ok ? "it matches no metric" : matched.message;
      return { ok: false, message: `dryRun metricName ${shown(rule)}: ${problem}; give a metric's name, or remove it` };
    }
    for (const name of matched.value) chosen.add(name);
  }
  return { ok: true, value: chosen };
}
