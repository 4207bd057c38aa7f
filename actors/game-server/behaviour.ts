/** The guards and actions that the GameServer chart names. */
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
import { askIfStillDraining, confirmsDrainDeadline, isPastLimit } from "./deadlines.js";
import * as effect from "./effects.js";
import type { ServerEvent } from "./events.js";
import { findLoan, isLastHolder, undoLoan } from "./loans.js";
import { hasEndedMatch, hasLaterMatch, MATCH_WAS_OVER } from "./match.js";
import { recordMatch } from "./match-end.js";
import { wasGivenUpAsFree } from "./states.js";

const { on, withEnv, perform } = behaviourOf<GameServerData, ServerEvent>();

const asksFor = (...states: string[]) => on("api.update", (_data, { state = "" }) => states.includes(state));
const isOnHost = (state: ReturnType<typeof stateOnHost>) =>
  on(["host.wasAhead", "server.adopt"], (_data, copy) => stateOnHost(copy) === state);
const isStray = ({ set }: GameServerData, { self }: Env): boolean => set === undefined && Boolean(self.pool);

export const SDK_WRITES: change.SdkWrite["type"][] = [
  "sdk.label",
  "sdk.annotation",
  "sdk.updateCounter",
  "sdk.updateList",
  "sdk.addListValue",
  "sdk.removeListValue",
  "sdk.playerConnect",
  "sdk.playerDisconnect",
  "sdk.playerCapacity",
  "sdk.playerCount",
  "sdk.hookEnded",
];

export const gameServerSetup = setup({
  types: { context: {} as GameServerData, events: {} as ServerEvent, input: {} as GameServerData },
  guards: {
    hasDevAddress: withEnv((data, env) => change.devAddressOf(data, env) !== undefined),
    // A call made before the game heard of its latest allocation must not free or end that match.
    knowsEveryAllocation: on(
      ["sdk.ready", "sdk.reserve", "sdk.endEmpty"],
      (data, call) => call.allocations >= data.allocations,
    ),
    wasGivenUpAsFree: ({ context }) => wasGivenUpAsFree(context),
    mayStillReserve: on("sdk.reserve", (data, call) => wasGivenUpAsFree(data) && call.allocations >= data.allocations),
    isAllocatedOnHost: isOnHost("Allocated"),
    isInUnendedMatchOnHost: on(
      "host.wasAhead",
      (data, copy) => stateOnHost(copy) === "Allocated" && !hasEndedMatch(data, copy),
    ),
    hasLaterMatchOnHost: on("host.wasAhead", hasLaterMatch),
    isReservedOnHost: isOnHost("Reserved"),
    isReadyOnHost: isOnHost("Ready"),
    isEndingOnHost: isOnHost("Ending"),
    namesThisMatch: on("match.end", ({ match }, { matchId }) => match?.id === matchId),
    isLastHolder: on("match.giveBack", (data, { claim }) => isLastHolder(data, claim)),
    hasLoan: on("match.giveBack", (data, { claim }) => findLoan(data, claim) !== undefined),
    // The game had left the match before its host heard of the end, and may have begun another since.
    hadLeftEndedMatch: on(
      ["sdk.ready", "sdk.reserve"],
      ({ reason, allocations, ended }, call) =>
        reason?.code === "MatchEnded" && !ended && call.allocations >= allocations,
    ),
    isPastLimit: withEnv(isPastLimit),
    isPastDrainDeadline: on("record.found", confirmsDrainDeadline),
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
    undoLoan: assign(on("match.giveBack", (data, { claim }) => undoLoan(data, claim))),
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
    markLost: assign(withEnv(change.markLost)),
    noteMatchWasOver: assign({ reason: MATCH_WAS_OVER }),
    noteDrainDeadline: assign(on("host.setDeadline", change.noteDrainDeadline)),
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
    refuseEnd: perform(on("match.end", effect.refuseEnd)),
    askIfStillDraining: perform(withEnv(askIfStillDraining)),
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
    announceGivenBack: perform(() => announce("GivenBack", "An allocation reached no caller, and was given back")),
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
});
