import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { PlayerWatch } from "../../../../../services/host/keeper/no-sdk/player-watch.js";
import { blankView } from "../../../../support/lone-host.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance"] }));
afterEach(() => void vi.useRealTimers());

/** A match that ends after 20 s with nobody, and is asked every 5 s. Its record hears nothing until `confirm`. */
function match(view = {}) {
  const players = { count: 0, capacity: 8, ids: [] };
  const state: any = {
    view: blankView({ state: "Allocated", allocations: 1, matchId: 1, players, ...view }),
    facts: { phase: "running", steps: [] },
  };
  const origin = { placement: { spec: { health: { periodSeconds: 5 } } } };
  const game: any = { state, origin, save() {}, addStep: (sdk: object) => state.facts.steps.push({ sdk }) };
  const newWatch = () => new PlayerWatch(game, 20, () => state.isLoading === true);
  let watch = newWatch();
  return {
    state,
    adopt: () => void (watch = newWatch()),
    confirm: () => void (state.facts.steps = []),
    /** Gives the steps that wait. */
    hears(...answers: (number | "nothing" | "skipped")[]) {
      for (const answer of answers) {
        vi.advanceTimersByTime(5000);
        if (answer === "nothing") watch.unanswered();
        else if (answer === "skipped") watch.notAsked();
        else watch.answered({ count: answer, capacity: 8 });
      }
      return state.facts.steps.map(({ sdk }: any) => (sdk.call === "endEmpty" ? sdk : sdk.count));
    },
  };
}
const END = { call: "endEmpty", allocations: 1, seconds: 20, wasJoined: false };

test("a match that nobody joins ends once, after the whole time", () => {
  const { hears } = match();
  expect(hears(0, 0, 0, 0)).toEqual([]);
  expect(hears(0, 0, 0)).toEqual([END]);
});

test.each(["Ready", "Reserved"])("a %s server is never empty", (state) => {
  expect(match({ state }).hears(0, 0, 0, 0, 0, 0, 0)).toEqual([]);
});

test.each(["a failed query", "a player", "a join", "a running onAllocate"])("%s begins the time again", (what) => {
  const { hears, state, confirm } = match();
  hears(0, 0, 0, 0);
  state.isLoading = what === "a running onAllocate";
  if (what === "a join") state.view.allocations++;
  else hears(what === "a player" ? 1 : state.isLoading ? 0 : "nothing");
  state.isLoading = false;
  confirm();
  expect(hears(0, 0, 0, 0)).toEqual([]);
  expect(hears(0)).toEqual([{ ...END, allocations: state.view.allocations, wasJoined: what === "a player" }]);
});

test("a match that the game begins itself gets the whole time, also while its record has not heard of it", () => {
  const { hears, state, confirm } = match();
  hears(0, 0, 0, 0);
  state.facts.steps.push({ sdk: { call: "ready" } }, { sdk: { call: "allocate" } });
  expect(hears(0, 0)).not.toContainEqual(END);
  state.view.matchId++;
  confirm();
  expect(hears(0, 0, 0, 0)).toEqual([]);
  expect(hears(0)).toEqual([END]);
});

test("time in which nobody asked does not count, and what was seen before it does", () => {
  const { hears, adopt } = match();
  hears(0, 0, 0);
  vi.advanceTimersByTime(600_000);
  adopt();
  expect(hears(0, "skipped", "skipped", 0, 0)).toEqual([]);
  expect(hears(0)).toEqual([END]);
});

test("while the control plane is away few steps wait, and a player takes an end back", () => {
  expect(match().hears(1, 2, 3, 0, 0, 0, 0, 0, 0, 4)).toEqual([1]);
  expect(match().hears(0, 0, 0, 0, 0, 2, 3, 0, 0, 0, 0, 0, 0)).toEqual([END, 2]);
});
