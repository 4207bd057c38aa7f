/** The rules that every chart keeps. `docs/architecture.md` states them. */
import { describe, expect, test, vi } from "vitest";
import type { AnyStateMachine, AnyStateNode } from "xstate";
import { CHARTS } from "../../actors/charts.js";
import { describeChart } from "../../actors/describe-chart.js";
import { ACTORS } from "../../actors/index.js";
import { statesOf } from "../../protocol/chart.js";
import { ShardEnv } from "../../services/supervisor/runtime/env.js";
import { Store } from "../../services/supervisor/runtime/store.js";
import { simulate, simulatePool } from "../simulation/run.js";

const nodesOf = (node: AnyStateNode): AnyStateNode[] => [node, ...Object.values(node.states).flatMap(nodesOf)];
const isLeaf = (node: AnyStateNode) => Object.keys(node.states).length === 0;

/** The states in which a message can find an actor: not final, and not left at once. */
function restingStates({ root }: AnyStateMachine): AnyStateNode[] {
  const isPassedThrough = ({ always = [] }: AnyStateNode) => always.some(({ guard, target }) => !guard && target);
  return nodesOf(root).filter((node) => isLeaf(node) && node.type !== "final" && !isPassedThrough(node));
}

function alwaysHandles(node: AnyStateNode | undefined, type: string): boolean {
  if (!node) return false;
  return (node.transitions.get(type) ?? []).some(({ guard }) => !guard) || alwaysHandles(node.parent, type);
}

describe.each(Object.entries(CHARTS))("%s", (_kind, machine) => {
  const states = statesOf(describeChart(machine));
  const transitions = states.flatMap((state) => state.transitions);

  test("keeps nothing that a restore would lose, and a record can name its state", () => {
    const nodes = nodesOf(machine.root);
    const unfit = nodes.filter(
      ({ after, invoke, type }) => after.length + invoke.length > 0 || /parallel|history/.test(type),
    );
    expect(unfit.map(({ id }) => id)).toEqual([]);
    const names = nodes.filter(isLeaf).map(({ key }) => key);
    expect(names).toEqual([...new Set(names)]);
  });

  test("shows every guard and action under its name, and has none that it does not show", () => {
    const guards = transitions
      .flatMap(({ guard }) => guard?.match(/\w+/g) ?? [])
      .filter((word) => !/^(and|or|not)$/.test(word));
    const actions = [
      ...states.flatMap(({ entry, exit }) => [...entry, ...exit]),
      ...transitions.flatMap((each) => each.actions),
    ];
    expect(new Set(guards)).toEqual(new Set(Object.keys(machine.implementations.guards)));
    expect(new Set(actions)).toEqual(new Set(Object.keys(machine.implementations.actions)));
  });
});

/** The requests that an actor answers itself. The shard answers a write that its chart lets pass. */
const REQUESTS: Record<string, string[]> = {
  Fleet: ["api.update"],
  Pool: ["pool.allocate"],
  GameServerSet: ["api.update"],
  GameServer: ["server.allocate", "api.update"],
  Host: ["api.update"],
  HostPool: ["api.update", "api.delete"],
  Ticket: ["ticket.open"],
  FleetAutoscaler: ["api.update", "api.delete"],
  AnalysisRun: ["analysis.start", "api.update"],
};

describe.each([...ACTORS.values()].map(({ kind, machine }) => [kind, machine] as const))("%s", (kind, machine) => {
  test.each(["restored", ...REQUESTS[kind]!])("handles %s in every state", (type) => {
    const deaf = restingStates(machine).filter((state) => !alwaysHandles(state, type));
    expect(deaf.map(({ key }) => key)).toEqual([]);
  });

  test("has only actions that compute a context, raise an event, or hand effects to the shard", () => {
    const allowed = /^xstate\.(assign|raise|sendTo|enqueueActions)$/;
    const others = Object.entries(machine.implementations.actions).filter(
      ([, action]: any) => !allowed.test(action.type),
    );
    expect(others.map(([name]) => name)).toEqual([]);
  });
});

test("an actor's environment offers nothing but reading", () => {
  const members = Object.getOwnPropertyDescriptors(ShardEnv.prototype);
  const methods = Object.keys(members).filter((name) => members[name]!.value && name !== "constructor");
  expect(methods.sort()).toEqual(["canHold", "canRemember", "newSuffix", "newUid", "nextNumber", "read", "recall"]);
  expect(Object.values(members).filter(({ set }) => set)).toEqual([]);
});

test("no record is changed in place, and none keeps a copy of its state outside its status", async () => {
  const [copies, kinds] = [new Set<string>(), new Set<string>()];
  function freeze(value: any, path: string, state: string): void {
    if (state && value === state && !/\.(status|fleet|reason)\./.test(path)) copies.add(path);
    if (typeof value !== "object" || !value || Object.isFrozen(value) || ArrayBuffer.isView(value)) return;
    for (const [key, inner] of Object.entries(Object.freeze(value))) freeze(inner, `${path}.${key}`, state);
  }
  const { replace } = Store.prototype;
  const spy = vi.spyOn(Store.prototype, "replace").mockImplementation(function (this: Store, key, record) {
    if (record?.state) kinds.add(record.kind);
    if (record) freeze(Object.freeze(record).data, record.kind, record.state);
    return replace.call(this, key, record);
  });
  try {
    await simulatePool(1);
    for (let seed = 1; kinds.size < ACTORS.size; seed++) {
      expect(seed, `only ${[...kinds]} have been played`).toBeLessThan(20);
      await simulate(seed);
      spy.mockClear();
    }
  } finally {
    spy.mockRestore();
  }
  expect([...copies]).toEqual([]);
});
