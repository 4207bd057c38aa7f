import { assign, setup } from "xstate";
import { sparesMatch } from "../../protocol/messages/host-runtime.js";
import type { GameServerData } from "../../protocol/records/index.js";
import { isPodRemoval } from "../../protocol/views/pod.js";
import { behaviourOf } from "../behaviour.js";
import { announce, warn } from "../effects.js";
import type { Env } from "../env.js";
import { openPool } from "../pool/open.js";
import { catchUp, NO_SET_WANTS_IT, stateOnHost, WAS_ENDING } from "./adoption.js";
import * as change from "./changes.js";
import * as effect from "./effects.js";
import type { ServerEvent } from "./events.js";
import { hasLaterMatch } from "./match.js";
import { recordMatch } from "./match-end.js";
import { wasGivenUpAsFree } from "./states.js";

const { on, withEnv, perform } = behaviourOf<GameServerData, ServerEvent>();

const asksFor = (...states: string[]) => on("api.update", (_data, { state = "" }) => states.includes(state));
const isOnHost = (state: ReturnType<typeof stateOnHost>) =>
  on(["host.wasAhead", "server.adopt"], (_data, copy) => stateOnHost(copy) === state);
const isStray = ({ set }: GameServerData, { self }: Env): boolean => set === undefined && Boolean(self.pool);

const SDK_WRITES: change.SdkWrite["type"][] = [
  "sdk.label",
  "sdk.annotation",
  "sdk.updateCounter",
  "sdk.updateList",
  "sdk.addListValue",
  "sdk.removeListValue",
  "sdk.playerConnect",
  "sdk.playerDisconnect",
  "sdk.playerCapacity",
];
const sdkWrite = { actions: ["noteStep", "applySdkWrite", "warnIfTooLarge"] } as const;
const whileFree = {
  "server.retire": "#GameServer.Shutdown",
  "host.absent": "#GameServer.Unhealthy",
} as const;
/** A server that seemed free may be given up before its host has said that it holds a match: after silence, or a restore. */
const unlessInMatch = {
  "host.wasAhead": [
    { guard: "isAllocatedOnHost", target: "Live.Held.Allocated", actions: ["catchUp", "cancelShutdown"] },
    { guard: "isReservedOnHost", target: "Live.Held.Reserved", actions: ["catchUp", "cancelShutdown"] },
  ],
  "host.accepted": { actions: "notePorts" },
  "host.started": { actions: "noteStart" },
  "sdk.allocate": {
    guard: "wasGivenUpAsFree",
    target: "Live.Held.Allocated",
    actions: ["noteStep", "cancelShutdown", "stampAllocation", "announceSelfAllocated"],
  },
  "sdk.reserve": {
    guard: "mayStillReserve",
    target: "Live.Held.Reserved",
    actions: ["noteStep", "cancelShutdown"],
  },
} as const;
const unlessStray = { guard: "isStrayInFleet", target: "#GameServer.Shutdown", actions: "noteNoSet" } as const;
const adopt = ["catchUp", "openPool", "announceAdopted"] as const;
const failed = {
  always: unlessStray,
  on: {
    ...unlessInMatch,
    "server.retire": "Shutdown",
    "host.deleted": { target: "Shutdown", actions: "noteEnd" },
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
  types: { context: {} as GameServerData, events: {} as ServerEvent, input: {} as GameServerData },
  guards: {
    hasDevAddress: withEnv((data, env) => change.devAddressOf(data, env) !== undefined),
    // A call made before the game heard of its latest allocation must not free that match.
    knowsEveryAllocation: on(["sdk.ready", "sdk.reserve"], (data, call) => call.allocations >= data.allocations),
    wasGivenUpAsFree: ({ context }) => wasGivenUpAsFree(context),
    mayStillReserve: on("sdk.reserve", (data, call) => wasGivenUpAsFree(data) && call.allocations >= data.allocations),
    isAllocatedOnHost: isOnHost("Allocated"),
    hasLaterMatchOnHost: on("host.wasAhead", hasLaterMatch),
    isReservedOnHost: isOnHost("Reserved"),
    isReadyOnHost: isOnHost("Ready"),
    isEndingOnHost: isOnHost("Ending"),
    couldNotStart: on("host.sawEnd", (_data, { fault }) => fault?.code === "StartFailed"),
    faultSparesMatch: on("host.foundFault", (_data, { fault }) => sparesMatch(fault)),
    hasFault: on("host.sawEnd", (_data, { fault }) => fault !== undefined),
    // No set would clear it away, and its fleet may not even exist.
    isStrayInFleet: withEnv(isStray),
    hasNoProcess: ({ context }) => context.ended === true || context.host === undefined,
    sparesMatches: on("api.delete", (_data, { matches }) => matches === "refuse"),
    // As in Agones, a server without a set outlives its Pod. A set would count Unhealthy as a failure of its build.
    outlivesItsPod: on("api.delete", ({ set }, { cause }) => set === undefined && isPodRemoval(cause)),
    asksForNoMove: on("api.update", (_data, { state, env }) => state === undefined || state === env.state),
    asksForReady: asksFor("Ready", "RequestReady"),
    asksForReadyOnceStarted: (args) => args.context.startedAt !== undefined && asksFor("Ready", "RequestReady")(args),
    asksForAllocated: asksFor("Allocated"),
    asksForReserved: asksFor("Reserved"),
    asksForUnhealthy: asksFor("Unhealthy"),
    asksForShutdown: asksFor("Shutdown"),
  },
  actions: {
    registerAtDevAddress: assign(withEnv(change.registerAtDevAddress)),
    assignHost: assign(on("server.place", change.assignHost)),
    leaveHost: assign(withEnv(change.leaveHost)),
    noteWait: assign(on("server.wait", (_data, { reason }) => ({ reason }))),
    forgetWait: assign({ reason: undefined }),
    notePorts: assign(on("host.accepted", change.notePorts)),
    noteAddress: assign(on("host.readdressed", (_data, { address }) => ({ address }))),
    noteStart: assign(withEnv(change.noteStart)),
    noteProgress: assign(on("host.noted", (_data, { note }) => ({ hostNote: note }))),
    becomeReady: assign(withEnv(change.becomeReady)),
    beginMatch: assign(({ context, event }) => change.beginMatch(context, event)),
    forgetMatch: assign(({ context }) => ({ match: undefined, lastMatchId: context.match?.id })),
    takeAllocation: assign(on("server.allocate", change.takeAllocation)),
    stampAllocation: assign(({ context, event }) => change.stampAllocation(context, event)),
    reserve: assign(({ event }) => change.reserve(event)),
    endReservation: assign({ reservedUntil: undefined }),
    noteStep: assign(on("sdk.*", change.noteStep)),
    applySdkWrite: assign(on(SDK_WRITES, change.applySdkWrite)),
    mark: assign(on("server.mark", change.mark)),
    applyEdit: assign(on("api.update", change.applyEdit)),
    catchUp: assign(on(["host.wasAhead", "server.adopt"], catchUp)),
    noteWasEnding: assign({ reason: WAS_ENDING }),
    noteNoSet: assign({ reason: ({ context }) => context.reason ?? NO_SET_WANTS_IT }),
    changeHost: assign(on("host.renamed", (_data, { host }) => ({ host, adopted: true }))),
    cancelShutdown: assign(withEnv(change.cancelShutdown)),
    markLost: assign({ lost: true }),
    markFound: assign({ lost: undefined }),
    closeForDrain: assign(({ context }) => change.noteDrain(context, true)),
    reopen: assign(({ context }) => change.noteDrain(context, undefined)),
    forgetClosing: assign(withEnv(change.forgetClosing)),
    noteEnd: assign(({ context, event }) => change.noteEnd(context, event)),
    fail: assign(({ context, event }) => change.fail(context, event)),
    beginShutdown: assign(({ context, event }) => change.beginShutdown(context, event)),

    grant: perform(on("server.allocate", effect.grant)),
    recordMatch: perform(({ context, event }) => recordMatch(context, event)),
    declineAllocation: perform(on("server.allocate", effect.declineAllocation)),
    refuseState: perform(on("api.update", effect.refuseState)),
    refuseDelete: perform(withEnv(effect.refuseDelete)),
    warnIfTooLarge: perform(on(SDK_WRITES, effect.warnIfTooLarge)),
    avoidHost: perform(on("host.refused", effect.avoidHost)),
    openPool: perform(({ event }) => openPool(event.env)),
    reportUnhealthy: perform(({ context, event }) => effect.reportFailure(context, event, "Unhealthy")),
    reportError: perform(({ context, event }) => effect.reportFailure(context, event, "Error")),
    reportShutdown: perform(({ context, event }) => effect.reportShutdown(context, event)),
    reportExit: perform(withEnv(effect.reportExit)),
    announceStart: perform(({ context }) => announce("Scheduled", `Started on ${context.host}`)),
    announceReady: perform(() => announce("Ready", "Ready for a match")),
    announceReserved: perform(() => announce("Reserved", "Reserved")),
    announceSelfAllocated: perform(({ event }) => announce("Allocated", `Allocated by ${event.type}`)),
    announceAdopted: perform(
      on("server.adopt", (_data, { state }) =>
        warn("Adopted", `The game ran without a record. Its host last saw it ${state}`),
      ),
    ),
    announceRename: perform(({ context }) => warn("HostRenamed", `Its host is now called ${context.host}`)),
    announceClosed: perform(({ context }) => announce("Closed", `Its host ${context.host} is being drained`)),
    announceReopened: perform(({ context }) => announce("Reopened", `Its host ${context.host} is no longer drained`)),
    announceLost: perform(({ context }) =>
      warn("Lost", `Its host ${context.host} has been silent for so long that it is no longer counted`),
    ),
  },
}).createMachine({
  id: "GameServer",
  context: ({ input }) => input,
  initial: "Live",
  on: {
    restored: {},
    "server.allocate": { actions: "declineAllocation" },
    "api.update": [{ guard: "asksForNoMove", actions: "applyEdit" }, { actions: "refuseState" }],
    ...Object.fromEntries(SDK_WRITES.map((type) => [type, sdkWrite])),
    "sdk.*": { actions: "noteStep" },
    "host.readdressed": { actions: "noteAddress" },
    "host.noted": { actions: "noteProgress" },
    "host.wasAhead": { actions: "catchUp" },
    "host.renamed": { actions: ["changeHost", "announceRename"] },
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
        "api.delete": [{ guard: "outlivesItsPod", target: "Unhealthy" }, { target: "Shutdown" }],
        "api.update": [
          { guard: "asksForShutdown", target: "Shutdown", actions: "applyEdit" },
          { guard: "asksForUnhealthy", target: "Unhealthy", actions: "applyEdit" },
        ],
        "host.wasAhead": [
          { guard: "isAllocatedOnHost", target: ".Held.Allocated", actions: "catchUp" },
          { guard: "isReservedOnHost", target: ".Held.Reserved", actions: "catchUp" },
          { guard: "isReadyOnHost", target: ".Ready", actions: ["catchUp", "markFound"] },
          { guard: "isEndingOnHost", target: "Shutdown", actions: ["catchUp", "noteWasEnding"] },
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
                "server.adopt": [
                  { guard: "isAllocatedOnHost", target: "#GameServer.Live.Held.Allocated", actions: adopt },
                  { guard: "isReservedOnHost", target: "#GameServer.Live.Held.Reserved", actions: adopt },
                  { guard: "isEndingOnHost", target: "#GameServer.Shutdown", actions: [...adopt, "noteWasEnding"] },
                  { ...unlessStray, actions: [...adopt, "noteNoSet"] },
                  { guard: "isReadyOnHost", target: "#GameServer.Live.Ready", actions: adopt },
                  { target: "Starting", actions: adopt },
                ],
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
          entry: ["becomeReady", "forgetClosing", "announceReady"],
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
            "host.wasAhead": { guard: "isReadyOnHost", actions: "catchUp" },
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
            "api.delete": { guard: "sparesMatches", actions: "refuseDelete" },
            // Such as a lost keeper: the match plays on under a new one.
            "host.foundFault": { guard: "faultSparesMatch" },
            "host.lost": { actions: ["markLost", "announceLost"] },
            "host.returned": { actions: "markFound" },
            "host.draining": { actions: ["closeForDrain", "announceClosed"] },
            "host.reopened": { actions: ["reopen", "announceReopened"] },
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
                deadline: "#GameServer.Live.Booting.RequestReady",
              },
            },
            Allocated: {
              entry: "beginMatch",
              exit: ["recordMatch", "forgetMatch"],
              on: {
                "server.allocate": { actions: ["takeAllocation", "grant"] },
                "sdk.allocate": { actions: ["noteStep", "stampAllocation"] },
                "host.wasAhead": [
                  { guard: "hasLaterMatchOnHost", target: "Allocated", reenter: true, actions: "catchUp" },
                  { guard: "isAllocatedOnHost", actions: "catchUp" },
                ],
                "host.lost": { actions: ["recordMatch", "markLost", "announceLost"] },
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
      on: { ...unlessInMatch, "api.delete": { guard: "wasGivenUpAsFree", actions: "beginShutdown" } },
      always: { guard: "hasNoProcess", target: "Gone" },
    },
    Gone: { type: "final" },
  },
});
