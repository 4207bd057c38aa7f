import { assign, setup } from "xstate";
import type { ApiCreate, ApiDelete, ApiUpdate, ServerMessage, Wake } from "../../protocol/messages/index.js";
import type { GameServerData } from "../../protocol/records/index.js";
import { given } from "../given.js";
import type { Got, InShard } from "../shard-turn.js";
import * as change from "./changes.js";
import * as notice from "./effects.js";
import { isHeld } from "./states.js";

type Event = InShard<ServerMessage | ApiCreate | ApiUpdate | ApiDelete | Wake>;

const asksFor = (...states: string[]): ((args: { event: Event }) => boolean) => {
  return ({ event }) => event.type === "api.update" && states.includes(event.state ?? "");
};

const sdkWrite = { actions: ["noteStep", "applySdkWrite"] } as const;
const whileFree = {
  "server.retire": "#GameServer.Shutdown",
  "host.absent": "#GameServer.Unhealthy",
} as const;
/** After a restore, a server that seemed free may be given up before its host has said that it holds a match. */
const unlessInMatch = {
  "host.wasAhead": { guard: "isHeldOnHost", target: "Live.Held.Allocated", actions: ["catchUp", "reprieve"] },
} as const;
const unlessStray = { guard: "isStrayInFleet", target: "#GameServer.Shutdown" } as const;
const failed = {
  always: unlessStray,
  on: {
    ...unlessInMatch,
    "server.retire": "Shutdown",
    "server.delete": "Shutdown",
    "api.delete": "Shutdown",
    "api.update": [
      { guard: "asksForShutdown", target: "Shutdown", actions: "applyEdit" },
      { guard: "asksForNoMove", actions: "applyEdit" },
      { actions: "refuseState" },
    ],
  },
} as const;

export const gameServerChart = setup({
  types: { context: {} as GameServerData, events: {} as Event, input: {} as GameServerData },
  guards: {
    hasDevAddress: ({ context, event }) => change.devAddressOf(context, event.turn) !== undefined,
    // A call made before the game heard of its latest allocation must not free that match.
    knowsEveryAllocation: ({ context, event }) => "allocations" in event && event.allocations >= context.allocations,
    wasHeldOnHost: given(
      (data: GameServerData, seen: Got<"host.wasAhead">) => isHeld(seen.state) || seen.allocations > data.allocations,
    ),
    isHeldOnHost: ({ event }) => event.type === "host.wasAhead" && isHeld(event.state),
    wasReadyOnHost: ({ event }) => event.type === "host.wasAhead" && event.state === "Ready",
    couldNotStart: ({ event }) => "fault" in event && event.fault?.code === "StartFailed",
    onlyKeeperWasLost: ({ event }) => "fault" in event && event.fault?.code === "KeeperLost",
    hasFault: ({ event }) => "fault" in event && event.fault !== undefined,
    // No set would clear it away, and its fleet may not even exist.
    isStrayInFleet: ({ context, event }) => context.set === undefined && Boolean(event.turn.self.pool),
    hasNoProcess: ({ context }) => context.ended === true || context.host === undefined,
    asksForNoMove: ({ event }) =>
      event.type === "api.update" &&
      (event.state === undefined || event.state === event.turn.read({ ...event.turn.self, kind: "GameServer" })?.state),
    asksForReady: asksFor("Ready", "RequestReady"),
    asksForReadyOnceStarted: (args) => args.context.startedAt !== undefined && asksFor("Ready", "RequestReady")(args),
    asksForAllocated: asksFor("Allocated"),
    asksForReserved: asksFor("Reserved"),
    asksForUnhealthy: asksFor("Unhealthy"),
    asksForShutdown: asksFor("Shutdown"),
  },
  actions: {
    registerAtDevAddress: assign(given(change.registerAtDevAddress)),
    assignHost: assign(given(change.assignHost)),
    leaveHost: assign(given(change.leaveHost)),
    noteWait: assign(given((_data: GameServerData, { reason }: Got<"server.wait">) => ({ reason }))),
    forgetWait: assign({ reason: undefined }),
    notePorts: assign(given(change.notePorts)),
    noteAddress: assign(given((_data: GameServerData, { address }: Got<"host.readdressed">) => ({ address }))),
    noteStart: assign(given(change.noteStart)),
    noteProgress: assign(given((_data: GameServerData, { note }: Got<"host.noted">) => ({ hostNote: note }))),
    becomeReady: assign(given(change.becomeReady)),
    beginMatch: assign(given(change.beginMatch)),
    takeAllocation: assign(given(change.takeAllocation)),
    stampAllocation: assign(given(change.stampAllocation)),
    reserve: assign(given(change.reserve)),
    endReservation: assign({ reservedUntil: undefined }),
    noteStep: assign(given(change.noteStep)),
    applySdkWrite: assign(given(change.applySdkWrite)),
    mark: assign(given(change.mark)),
    applyEdit: assign(given(change.applyEdit)),
    catchUp: assign(given(change.catchUp)),
    reprieve: assign(given(change.reprieve)),
    markLost: assign({ lost: true }),
    markFound: assign({ lost: undefined }),
    noteEnd: assign(given(change.noteEnd)),
    fail: assign(given(change.fail)),
    beginShutdown: assign(given(change.beginShutdown)),

    grant: given(notice.grant),
    declineAllocation: given(notice.declineAllocation),
    refuseState: given(notice.refuseState),
    avoidHost: given(notice.avoidHost),
    openPool: given(notice.openPool),
    reportUnhealthy: ({ context, event }) => notice.reportFailure(context, event, "Unhealthy"),
    reportError: ({ context, event }) => notice.reportFailure(context, event, "Error"),
    reportShutdown: given(notice.reportShutdown),
    reportExit: given(notice.reportExit),
    announceStart: ({ context, event }) => event.turn.event("Scheduled", `Started on ${context.host}`),
    announceReady: ({ event }) => event.turn.event("Ready", "Ready for a match"),
    announceReserved: ({ event }) => event.turn.event("Reserved", "Reserved"),
    announceSelfAllocated: ({ event }) => event.turn.event("Allocated", `Allocated by ${event.type}`),
    announceAdopted: ({ event }) => event.turn.warn("Adopted", "The game ran without a record, and is kept as a match"),
    announceLost: ({ context, event }) =>
      event.turn.warn("Lost", `Its host ${context.host} has been silent for so long that it is no longer counted`),
  },
}).createMachine({
  id: "GameServer",
  context: ({ input }) => input,
  initial: "Live",
  on: {
    restored: {},
    "server.allocate": { actions: "declineAllocation" },
    "api.update": [{ guard: "asksForNoMove", actions: "applyEdit" }, { actions: "refuseState" }],
    "sdk.label": sdkWrite,
    "sdk.annotation": sdkWrite,
    "sdk.updateCounter": sdkWrite,
    "sdk.updateList": sdkWrite,
    "sdk.addListValue": sdkWrite,
    "sdk.removeListValue": sdkWrite,
    "sdk.playerConnect": sdkWrite,
    "sdk.playerDisconnect": sdkWrite,
    "sdk.playerCapacity": sdkWrite,
    "sdk.*": { actions: "noteStep" },
    "host.readdressed": { actions: "noteAddress" },
    "host.noted": { actions: "noteProgress" },
    "host.wasAhead": { actions: "catchUp" },
    "host.sawEnd": { actions: ["noteEnd", "reportExit"] },
    "host.deleted": { actions: "noteEnd" },
  },
  states: {
    Live: {
      initial: "Booting",
      on: {
        "sdk.allocate": {
          target: ".Held.Allocated",
          actions: ["noteStep", "stampAllocation", "announceSelfAllocated"],
        },
        "sdk.reserve": { guard: "knowsEveryAllocation", target: ".Held.Reserved", actions: "noteStep" },
        "sdk.shutdown": { target: "Shutdown", actions: "noteStep" },
        "server.mark": { actions: "mark" },
        "server.delete": "Shutdown",
        "api.delete": "Shutdown",
        "api.update": [
          { guard: "asksForShutdown", target: "Shutdown", actions: "applyEdit" },
          { guard: "asksForUnhealthy", target: "Unhealthy", actions: "applyEdit" },
        ],
        "host.foundFault": "Unhealthy",
        "host.sawEnd": [
          { guard: "couldNotStart", target: "Error", actions: "noteEnd" },
          { guard: "hasFault", target: "Unhealthy", actions: "noteEnd" },
          { target: "Shutdown", actions: "noteEnd" },
        ],
        "host.deleted": { target: "Shutdown", actions: "noteEnd" },
      },
      states: {
        Booting: {
          initial: "PortAllocation",
          on: {
            ...whileFree,
            "sdk.ready": { target: ".RequestReady", actions: "noteStep" },
            "api.update": { guard: "asksForReadyOnceStarted", target: ".RequestReady", actions: "applyEdit" },
            "host.wasAhead": [
              { guard: "wasHeldOnHost", target: "Held.Allocated", actions: "catchUp" },
              { guard: "wasReadyOnHost", target: "Ready", actions: "catchUp" },
            ],
            deadline: "#GameServer.Unhealthy",
          },
          states: {
            PortAllocation: {
              exit: "forgetWait",
              on: {
                "api.create": [
                  { guard: "hasDevAddress", target: "RequestReady", actions: ["openPool", "registerAtDevAddress"] },
                  { actions: "openPool" },
                ],
                "server.create": { guard: "hasDevAddress", target: "RequestReady", actions: "registerAtDevAddress" },
                "server.adopt": { target: "#GameServer.Live.Held.Allocated", actions: ["openPool", "announceAdopted"] },
                "server.wait": { actions: "noteWait" },
                "server.place": { target: "Creating", actions: "assignHost" },
                "host.accepted": { target: "Starting", actions: "notePorts" },
              },
            },
            Creating: {
              on: {
                "host.accepted": { target: "Starting", actions: "notePorts" },
                "host.refused": { target: "PortAllocation", actions: ["avoidHost", "leaveHost"] },
              },
            },
            Starting: { on: { "host.started": { target: "Scheduled", actions: ["noteStart", "announceStart"] } } },
            Scheduled: {},
            RequestReady: { always: "#GameServer.Live.Ready" },
          },
        },
        Ready: {
          entry: ["becomeReady", "announceReady"],
          always: unlessStray,
          on: {
            ...whileFree,
            "server.allocate": { target: "Held.Allocated", actions: ["takeAllocation", "grant"] },
            "api.update": [
              { guard: "asksForReady", actions: "applyEdit" },
              {
                guard: "asksForAllocated",
                target: "Held.Allocated",
                actions: ["applyEdit", "stampAllocation", "announceSelfAllocated"],
              },
              { guard: "asksForReserved", target: "Held.Reserved", actions: "applyEdit" },
            ],
            "host.wasAhead": { guard: "wasHeldOnHost", target: "Held.Allocated", actions: "catchUp" },
            deadline: "#GameServer.Shutdown",
          },
        },
        Held: {
          initial: "Allocated",
          on: {
            "sdk.ready": {
              guard: "knowsEveryAllocation",
              target: "Booting.RequestReady",
              actions: ["noteStep", "markFound"],
            },
            "api.update": {
              guard: "asksForReady",
              target: "Booting.RequestReady",
              actions: ["applyEdit", "markFound"],
            },
            // The match plays on under a new keeper.
            "host.foundFault": { guard: "onlyKeeperWasLost" },
            "host.lost": { actions: ["markLost", "announceLost"] },
            "host.returned": { actions: "markFound" },
          },
          states: {
            Reserved: {
              entry: ["reserve", "announceReserved"],
              exit: "endReservation",
              on: {
                "sdk.reserve": { guard: "knowsEveryAllocation", actions: ["noteStep", "reserve"] },
                "api.update": {
                  guard: "asksForAllocated",
                  target: "Allocated",
                  actions: ["applyEdit", "stampAllocation", "announceSelfAllocated"],
                },
                "host.wasAhead": { target: "Allocated", actions: "catchUp" },
                deadline: "#GameServer.Live.Booting.RequestReady",
              },
            },
            Allocated: {
              entry: "beginMatch",
              on: {
                "server.allocate": { actions: ["takeAllocation", "grant"] },
                "sdk.allocate": { actions: ["noteStep", "stampAllocation"] },
                deadline: "#GameServer.Shutdown",
              },
            },
          },
        },
      },
    },
    Unhealthy: { entry: ["fail", "reportUnhealthy"], ...failed },
    Error: { entry: ["fail", "reportError"], ...failed },
    Shutdown: {
      entry: ["beginShutdown", "reportShutdown"],
      on: unlessInMatch,
      always: { guard: "hasNoProcess", target: "Gone" },
    },
    Gone: { type: "final" },
  },
});
