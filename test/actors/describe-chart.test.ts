import { expect, test } from "vitest";
import { and, assign, not, or, setup } from "xstate";
import { describeChart } from "../../actors/describe-chart.js";
import { statesOf } from "../../protocol/chart.js";
import { toMermaid } from "../../services/cli/client/mermaid.js";

const door = setup({
  guards: { hasKey: () => true, isJammed: () => false },
  actions: { creak: () => {}, count: assign({}) },
}).createMachine({
  id: "Door",
  initial: "Shut",
  on: { knock: { actions: "creak" }, burn: ".Gone" },
  states: {
    Shut: {
      initial: "Locked",
      states: {
        Locked: {
          on: {
            turn: [
              {
                guard: and(["hasKey", not(or(["isJammed", "hasKey"]))]),
                target: "Unlocked",
                actions: { type: "count" },
              },
              { actions: "creak" },
            ],
          },
        },
        Unlocked: { entry: "creak", always: { guard: "hasKey", target: "#Door.Gone" } },
      },
    },
    Gone: { type: "final" },
  },
});

test("a chart is described with its nested states, and its guards and actions by name", () => {
  const states = statesOf(describeChart(door));
  expect(states.map(({ id, type, initial }) => [id, type, initial])).toEqual([
    ["", "compound", "Shut"],
    ["Shut", "compound", "Shut.Locked"],
    ["Shut.Locked", "atomic", undefined],
    ["Shut.Unlocked", "atomic", undefined],
    ["Gone", "final", undefined],
  ]);
  expect(states[2]!.transitions).toEqual([
    { event: "turn", guard: "hasKey and (not (isJammed or hasKey))", target: "Shut.Unlocked", actions: ["count"] },
    { event: "turn", actions: ["creak"] },
  ]);
  expect(states[3]).toMatchObject({
    entry: ["creak"],
    transitions: [{ guard: "hasKey", target: "Gone", actions: [] }],
  });
});

test("Mermaid gets the nesting, and the transitions that change state", () => {
  expect(toMermaid(describeChart(door)).split("\n")).toEqual([
    "stateDiagram-v2",
    '  state "Shut" as Shut {',
    '    state "Locked" as Shut_Locked',
    '    state "Unlocked" as Shut_Unlocked',
    "    [*] --> Shut_Locked",
    "  }",
    '  state "Gone" as Gone',
    "  [*] --> Shut",
    "  Gone --> [*]",
    '  state "any state" as any_state',
    "  any_state --> Gone : burn",
    "  Shut_Locked --> Shut_Unlocked : turn [hasKey and (not (isJammed or hasKey))] / count",
    "  Shut_Unlocked --> Gone : always [hasKey]",
  ]);
});
