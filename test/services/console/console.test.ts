import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CHARTS } from "../../../actors/charts.js";
import { describeChart } from "../../../actors/describe-chart.js";
import { dropOldestStep, type Transition } from "../../../protocol/messages/index.js";
import { arrowTaken, stateAfter } from "../../../services/console/chart/model.js";
import { endOf, inWords, plainOutput, withShortDigest } from "../../../services/console/data/format.js";
import { foldRepeats, mergeTransitions, STEPS_KEPT_MAX, withKeys } from "../../../services/console/data/timeline.js";

const actor = { kind: "GameServer", namespace: "default", name: "one" } as const;
const step = (at: number, event: string, from = "Ready", to = from): Transition => ({
  actor,
  at,
  event,
  sender: "shard",
  from,
  to,
});
const serverChart = describeChart(CHARTS["GameServer"]!);

describe("a step on the chart", () => {
  test.each([
    ["server.allocate", "Ready", "Allocated", "Live.Ready>Live.Held.Allocated", "Allocated"],
    ["sdk.ready", "Scheduled", "Ready", "Live.Booting>Live.Booting.RequestReady", "Ready"],
    ["host.sawEnd", "Shutdown", "Gone", "Shutdown>Gone", "Shutdown"],
    ["host.sawEnd", "Allocated", "Gone", "Live>Shutdown", "Shutdown"],
    ["sdk.label", "Ready", "Ready", undefined, "Ready"],
  ])("%s from %s to %s", (event, from, to, arrow, lit) => {
    expect(arrowTaken(serverChart, step(1, event, from, to))?.id).toBe(arrow);
    expect(stateAfter(serverChart, step(1, event, from, to))).toBe(lit);
  });
});

describe("a timeline", () => {
  test("a history and a stream that overlap make each step once, repeats included", () => {
    const lives = fc.array(fc.tuple(fc.nat(5), fc.constantFrom("a", "b")), { maxLength: 30 });
    const property = fc.property(lives, fc.nat(30), (pairs, cut) => {
      const all = pairs.map(([at, event]) => step(at, event)).sort((left, right) => left.at - right.at);
      const merged = mergeTransitions(all.slice(0, cut), all);
      expect(merged).toEqual(all);
      expect(mergeTransitions(merged, all.slice(cut))).toBe(merged);
    });
    fc.assert(property, { seed: 1 });
  });

  test("it is bounded, and a flood of reports does not push out a change of state", () => {
    const move = step(0, "promote", "AwaitingPromotion", "Stable");
    const flood = Array.from({ length: 1000 }, (_, index) => step(index + 1, "report", "Stable"));
    const merged = mergeTransitions([move], flood);
    expect(merged).toEqual([move, ...flood.slice(1 - STEPS_KEPT_MAX)]);
    expect(foldRepeats(withKeys(merged), undefined).map(({ count }) => count)).toEqual([STEPS_KEPT_MAX - 1, 1]);
  });

  test("old changes of state leave room for the latest messages", () => {
    const history = [...[1, 2, 3].map((at) => step(at, "move", "Ready", "Allocated")), step(4, "report")];
    dropOldestStep(history, 4);
    expect(history.map(({ at }) => at)).toEqual([2, 3, 4]);
  });
});

describe("text for people", () => {
  const digest = `@sha256:${"9f86d081".repeat(8)}`;

  test.each([
    ["the-arena-server:1.43.0", ":1.43.0"],
    [`the-arena-server:1.43.0${digest}`, ":1.43.0@9f86d08"],
    [`the-arena-server${digest}`, "rver@9f86d08"],
  ])("the image %s keeps its end %s in sight", (image, end) => {
    expect(endOf(withShortDigest(image))).toBe(end);
  });

  test("a game's output loses its terminal codes, and no word", () => {
    const output = "\x1b]0;Arena\x07\x1b[1;31mERROR\x1b[0m [0] <b>\r\n10%\r\x1b[K100%\n\nend";
    expect(plainOutput(output)).toBe("ERROR [0] <b>\n10%\n100%\n\nend");
  });

  test("a fleet's message is given in words", () => {
    const messages = ["CanaryPauseStep", "RolloutAborted: revision 2: aborted on request", "deleting", undefined];
    expect(messages.map(inWords)).toEqual([
      "the canary waits at a pause",
      "revision 2: aborted on request",
      "deleting",
      "",
    ]);
  });
});
