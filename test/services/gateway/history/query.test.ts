import { expect, test } from "vitest";
import { matchFilterOf } from "../../../../services/gateway/history/query.js";

test("a selector's > and < narrow a list of matches", () => {
  const query = new URLSearchParams({ labelSelector: "level>2,level<10" });
  const { accepts } = matchFilterOf({ kind: { kind: "Match" }, identity: { role: "admin" }, query } as any);
  const levels = ["2", "3", "10", "high"].filter((level) => accepts!({ metadata: { labels: { level } } } as any));
  expect(levels).toEqual(["3"]);
});
