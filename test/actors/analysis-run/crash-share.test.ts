import { expect, test } from "vitest";
import { compareCrashes } from "../../../actors/analysis-run/crash-share.js";
import type { RevisionMatches } from "../../../protocol/messages/index.js";
import type { OutcomeCounts } from "../../../protocol/records/index.js";
import { admit, formatProblem, type MatchesProvider } from "../../../protocol/resources/index.js";

type Side = OutcomeCounts & { running?: number };
const matchesOf = ({ running = 0, ...outcomes }: Side): RevisionMatches => ({ running, outcomes });
const compare = (current: Side, stable: Side, provider: MatchesProvider = {}, before: OutcomeCounts = {}) =>
  compareCrashes(provider, { current: matchesOf(current), stable: matchesOf(stable) }, before);
const CLEAN = { Finished: 1000 };

test.each<[string, Side, Side, string]>([
  ["no match is no pass", {}, CLEAN, "Running"],
  ["nor is one too few, whatever still runs", { Finished: 49, running: 500 }, CLEAN, "Running"],
  ["enough good ones pass", { Finished: 40, Expired: 9, Crashed: 1 }, CLEAN, "Successful"],
  ["the first crashes prove nothing", { Crashed: 3 }, CLEAN, "Running"],
  ["hangs and lack of memory are crashes", { Crashed: 2, Unhealthy: 1, OOMKilled: 2 }, CLEAN, "Failed"],
  ["crashes that come before the good matches end are no failure", { Crashed: 60, running: 5000 }, CLEAN, "Running"],
  ["matches that were cut short are no crashes", { Finished: 50, HostLost: 30, Ended: 9 }, CLEAN, "Successful"],
  ["and no evidence", { Finished: 10, Drained: 50, Ended: 50, HostLost: 50 }, CLEAN, "Running"],
  ["nor do they leave the crashes to stand alone", { Crashed: 5, Ended: 1000 }, CLEAN, "Running"],
  ["a build as bad as stable passes", { Finished: 80, Crashed: 20 }, { Finished: 800, Crashed: 200 }, "Successful"],
  ["without stable matches a clean build passes", { Finished: 50 }, {}, "Successful"],
  ["and a bad one fails", { Finished: 40, Crashed: 10 }, {}, "Failed"],
  ["a crash among stable's few excuses nothing", { Finished: 40, Crashed: 10 }, { Finished: 2, Crashed: 1 }, "Running"],
  ["nor do its early ones", { Finished: 40, Crashed: 10 }, { Crashed: 60, running: 5000 }, "Running"],
])("%s", (_name, current, stable, phase) => {
  expect(compare(current, stable).phase).toBe(phase);
});

test("a game whose matchmaker ends its matches can have those counted", () => {
  expect(compare({ Ended: 50 }, {}, { countEnded: true }).phase).toBe("Successful");
});

test("stable is judged on the same hours once it has enough matches in them", () => {
  const bad = { Finished: 40, Crashed: 10 };
  expect(compare(bad, { Finished: 9400, Crashed: 100 }, {}, { Finished: 9000 }).phase).toBe("Successful");
  expect(compare(bad, { Finished: 1500, Crashed: 500 }, {}, { Finished: 1000, Crashed: 500 }).phase).toBe("Failed");
});

test.each([
  [{ provider: { matches: { minMatches: 0 } } }, /minMatches.*0.*1 or more/],
  [{ provider: { matches: { maxIncrease: 2 } } }, /maxIncrease.*2.*write 0.02/],
  [{ provider: { matches: { maxIncrease: "2%" } } }, /maxIncrease.*2%/],
  [{ provider: { matches: {} }, successCondition: "true" }, /successCondition.*its own verdict/],
  [{ provider: { matches: { minMatches: "{{args.n}}", maxIncrease: "0.1" } } }, /^$/],
])("the metric %j is judged when it is applied", (metric, problems) => {
  const spec = { metrics: [{ name: "crashes", ...metric }] };
  const admitted = admit({
    apiVersion: "stadion.dev/v1alpha1",
    kind: "AnalysisTemplate",
    metadata: { name: "a" },
    spec,
  });
  expect(admitted.ok ? "" : admitted.problems.map(formatProblem).join()).toMatch(problems);
});
