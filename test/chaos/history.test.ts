import { expect, test } from "vitest";
import { staleWrites, violations, type History, type Outcome } from "./history.js";

const sound = (): [History, Outcome] => [
  {
    matches: [
      { requestId: "one", servers: ["a", "a"] },
      { requestId: "two", servers: ["b"] },
    ],
    written: ["note"],
  },
  {
    servers: [
      { name: "a", state: "Allocated", requestId: "one" },
      { name: "b", state: "Allocated", requestId: "two" },
      { name: "c", state: "Ready" },
    ],
    resources: ["note", "unacknowledged"],
  },
];

test("a sound history passes", () => {
  expect(violations(...sound())).toEqual([]);
});

test.each<[string, (history: History, outcome: Outcome) => unknown, string]>([
  ["a server given twice", ({ matches }) => matches.push({ requestId: "three", servers: ["a"] }), "one-owner: a"],
  ["a server held for another", (_, { servers }) => (servers[0]!.requestId = "other"), "one-owner: a"],
  ["a retry with another answer", ({ matches }) => matches[0]!.servers.push("c"), "retry-is-safe: one"],
  ["a server leaked to a retry", (_, { servers }) => (servers[2]!.state = "Allocated"), "retry-is-safe: c"],
  ["a forgotten allocation", (_, { servers }) => (servers[1]!.state = "Ready"), "acked-is-kept: b"],
  ["a forgotten write", (_, { resources }) => resources.shift(), "acked-is-kept: note"],
  ["a match that was ended", (_, { servers }) => (servers[1]!.state = "Shutdown"), "match-is-safe: b"],
  ["a match that is gone", (_, { servers }) => servers.shift(), "match-is-safe: a"],
])("%s is noticed", (_name, spoil, complaint) => {
  const [history, outcome] = sound();
  spoil(history, outcome);
  expect(violations(history, outcome)).toContainEqual(expect.stringContaining(complaint));
});

test("a replaced owner's write is noticed, and its taking the shard anew is not", () => {
  const batch = (owner: string, ownedSince: number, shard = 0) => ({ shard, owner, ownedSince });
  expect(staleWrites([batch("a", 1), batch("b", 2, 1), batch("a", 1), batch("b", 2), batch("a", 3)])).toEqual([]);
  expect(staleWrites([batch("a", 1), batch("b", 2), batch("a", 1)])).toHaveLength(1);
});
