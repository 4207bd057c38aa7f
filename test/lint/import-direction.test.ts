import { expect, test } from "vitest";
import { importProblem } from "./import-direction.js";

test.each([
  ["protocol/codec.ts", "../actors/index.js"],
  ["protocol/codec.ts", "node:fs"],
  ["actors/pool/chart.ts", "../../services/lib/journal/index.js"],
  ["actors/pool/chart.ts", "nats"],
  ["services/gateway/api.ts", "../journal/stream.js"],
  ["services/gateway/api.ts", "../support/dev.js"],
])("%s may not import %s", (file, specifier) => {
  expect(importProblem(file, specifier)).toBeTypeOf("string");
});

test.each([
  ["protocol/codec.ts", "msgpackr"],
  ["actors/pool/chart.ts", "../../protocol/codec.js"],
  ["services/gateway/api/watch.ts", "../read-model.js"],
  ["services/gateway/api.ts", "../journal/index.js"],
  ["services/gateway/api.ts", "node:https"],
])("%s may import %s", (file, specifier) => {
  expect(importProblem(file, specifier)).toBeUndefined();
});
