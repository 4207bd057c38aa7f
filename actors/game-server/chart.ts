import { gameServerSetup, SDK_WRITES } from "./behaviour.js";

const sdkWrite = { actions: ["noteStep", "applySdkWrite", "warnIfTooLarge"] } as const;
const whileFree = {
  "server.retire": "#GameServer.Shutdown",
  "host.absent": "#GameServer.Unhealthy",
} as const;
/** A server that seemed free may be given up before its host has said that it holds a match: after silence, or a restore. */
const unlessInMatch = {
  "host.wasAhead": [
    { guard: "isInUnendedMatchOnHost", target: "Live.Held.Allocated", actions: ["catchUp", "cancelShutdown"] },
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

export const gameServerChart = gameServerSetup.createMachine({
  id: "GameServer",
  context: ({ input }) => input,
  initial: "Live",
  on: {
    restored: {},
    "server.allocate": { actions: "declineAllocation" },
    "match.end": { actions: "refuseEnd" },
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
        "host.setDeadline": { actions: "noteDrainDeadline" },
        deadline: { actions: "askIfStillDraining" },
        "record.found": { guard: "isPastDrainDeadline", target: "Shutdown" },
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
            deadline: { guard: "isPastLimit", target: "#GameServer.Unhealthy" },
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
            deadline: { guard: "isPastLimit", target: "#GameServer.Shutdown" },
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
                deadline: { guard: "isPastLimit", target: "#GameServer.Live.Booting.RequestReady" },
              },
            },
            Allocated: {
              entry: "beginMatch",
              exit: ["recordMatch", "forgetMatch"],
              on: {
                "server.allocate": { actions: ["takeAllocation", "grant"] },
                "sdk.allocate": { actions: ["noteStep", "stampAllocation"] },
                "sdk.endEmpty": [
                  { guard: "knowsEveryAllocation", target: "#GameServer.Shutdown", actions: "noteStep" },
                  { actions: "noteStep" },
                ],
                "match.end": { guard: "namesThisMatch", target: "#GameServer.Shutdown" },
                "match.giveBack": [
                  { guard: "isLastHolder", target: "#GameServer.Shutdown" },
                  { guard: "hasLoan", actions: ["undoLoan", "announceGivenBack"] },
                ],
                "host.wasAhead": [
                  { guard: "hasLaterMatchOnHost", target: "Allocated", reenter: true, actions: "catchUp" },
                  { guard: "isAllocatedOnHost", actions: "catchUp" },
                ],
                "host.lost": { actions: ["recordMatch", "markLost", "announceLost"] },
                deadline: { guard: "isPastLimit", target: "#GameServer.Shutdown" },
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
      on: {
        ...unlessInMatch,
        "sdk.ready": { guard: "hadLeftEndedMatch", actions: ["noteStep", "noteMatchWasOver"] },
        "sdk.reserve": [unlessInMatch["sdk.reserve"], { ...unlessInMatch["sdk.reserve"], guard: "hadLeftEndedMatch" }],
        "api.delete": { guard: "wasGivenUpAsFree", actions: "beginShutdown" },
      },
      always: { guard: "hasNoProcess", target: "Gone" },
    },
    Gone: { type: "final" },
  },
});
