import { assign, raise, setup } from "xstate";
import { poolAddress } from "../../protocol/addresses.js";
import type { ApiCreate, ApiDelete, ApiUpdate, SetMessage, Wake } from "../../protocol/messages/index.js";
import type { GameServerSetData } from "../../protocol/records/index.js";
import { given } from "../given.js";
import type { Got, InShard } from "../shard-turn.js";
import * as change from "./changes.js";
import { planSet, type SetPlan } from "./plan.js";

type Event = InShard<SetMessage | ApiCreate | ApiUpdate | ApiDelete | Wake> | change.Planned;

const courseIs = (course: SetPlan["course"]): ((args: { event: Event }) => boolean) => {
  return ({ event }) => event.type === "set.planned" && event.plan.course === course;
};
const follow = ["adoptPlan", "carryOut"] as const;

export const gameServerSetChart = setup({
  types: { context: {} as GameServerSetData, events: {} as Event, input: {} as GameServerSetData },
  guards: {
    serversKeepFailing: courseIs("backingOff"),
    hostsHaveNoRoom: courseIs("waitingForRoom"),
    hasTooMany: courseIs("shrinking"),
    hasTooFewReady: courseIs("growing"),
    isEmpty: ({ event }) => change.serversOf(event.turn).size === 0,
  },
  actions: {
    plan: raise(
      given((data: GameServerSetData, size: Got<"set.resize">): change.Planned => {
        const { turn, replicas } = size;
        return { type: "set.planned", plan: planSet(data, change.serversOf(turn), size, turn), replicas, turn };
      }),
    ),
    adoptPlan: assign(given(change.adoptPlan)),
    carryOut: given(change.carryOut),
    takeAssignment: assign(
      given((data: GameServerSetData, { planned, plan, turn }: Got<"set.assign">) =>
        change.asPlanned(data, planned, plan, turn.self.pool ?? ""),
      ),
    ),
    edit: assign(given(change.edit)),
    count: assign(given(change.count)),
    noteFailure: assign(given(change.noteFailure)),
    noteExit: assign(given(change.noteExit)),
    markDeleted: assign(({ context, event }) => ({ meta: { ...context.meta, deletedAt: event.turn.now } })),
    deleteServers: ({ event: { turn } }) =>
      change.deleteSome(change.serversOf(turn), turn.self.pool ? "Fleet or set" : "set", turn),
    openPool: ({ event: { turn } }) =>
      turn.send(poolAddress(turn.self.namespace, turn.self.pool), { type: "pool.open" }),
    warn: ({ context: { reason }, event: { turn } }) => reason && turn.warn(reason.code, reason.message),
    announceRemoval: ({ event: { turn } }) =>
      change.fleetEvent(turn, "DeletingGameServerSet", `Deleting inactive GameServerSet ${turn.self.name}`),
  },
}).createMachine({
  id: "GameServerSet",
  context: ({ input }) => input,
  initial: "Keeping",
  on: {
    restored: {},
    "api.update": { actions: "edit" },
    "set.count": { actions: "count" },
  },
  states: {
    Keeping: {
      initial: "Steady",
      on: {
        "api.create": { actions: "openPool" },
        "set.assign": { actions: "takeAssignment" },
        "set.resize": { actions: "plan" },
        "set.planned": [
          { guard: "serversKeepFailing", target: ".BackingOff", actions: [...follow, "warn"] },
          { guard: "hostsHaveNoRoom", target: ".WaitingForRoom", actions: [...follow, "warn"] },
          { guard: "hasTooMany", target: ".Shrinking", actions: follow },
          { guard: "hasTooFewReady", target: ".Growing", actions: follow },
          { target: ".Steady", actions: follow },
        ],
        "set.serverFailed": { actions: "noteFailure" },
        "set.serverExited": { actions: "noteExit" },
        "set.delete": "Deleting",
        "api.delete": "Deleting",
      },
      states: {
        Steady: {},
        Growing: {},
        Shrinking: {},
        WaitingForRoom: { on: { "set.planned": { guard: "hostsHaveNoRoom", actions: follow } } },
        BackingOff: { on: { "set.planned": { guard: "serversKeepFailing", actions: follow } } },
      },
    },
    Deleting: {
      entry: "markDeleted",
      always: { guard: "isEmpty", target: "Gone" },
      on: { "set.delete": [{ guard: "isEmpty", target: "Gone" }, { actions: "deleteServers" }] },
    },
    Gone: { type: "final", entry: "announceRemoval" },
  },
});
