import { and, assign, not, setup } from "xstate";
import { failure } from "../../protocol/errors.js";
import type { ApiCreate, ApiDelete, ApiUpdate, SetMessage, SetResize, Wake } from "../../protocol/messages/index.js";
import type { GameServerSetData } from "../../protocol/records/index.js";
import { behaviourOf } from "../behaviour.js";
import { refuse, warn, reviewAt } from "../effects.js";
import type { Delivered } from "../env.js";
import { keepIfSame } from "../metadata.js";
import { openPool } from "../pool/open.js";
import * as change from "./changes.js";
import { announceOnFleet, announceSize, deleteSome, startAndRetireServers } from "./effects.js";
import { backOffReason } from "./plan.js";

export type SetEvent =
  Delivered<Exclude<SetMessage, SetResize> | ApiCreate | ApiUpdate | ApiDelete | Wake> | change.Resize;

const { on, withEnv, perform } = behaviourOf<GameServerSetData, SetEvent>();

const resize = ["announceSize", "noteSize", "startAndRetireServers"] as const;
const backOff = ["noteBackOff", ...resize] as const;
const waitForRoom = ["noteNoRoom", ...resize] as const;
const followRule = ["noteRule", ...resize] as const;

export const gameServerSetChart = setup({
  types: { context: {} as GameServerSetData, events: {} as SetEvent, input: {} as GameServerSetData },
  guards: {
    // Servers that are Ready, but have yet to last, do not end a crash loop.
    serversKeepFailing: on("set.resize", (_data, { decision: { backOff, shortfall, isOnTrial } }) => {
      return backOff !== undefined && backOff.rounds > 1 && (shortfall > 0 || isOnTrial);
    }),
    hostsHaveNoRoom: on("set.resize", ({ waiting }, { decision }) => waiting !== undefined && decision.unplaced > 0),
    hasTooManyFree: on("set.resize", (_data, { decision }) => decision.surplus > 0),
    hasTooFewReady: on("set.resize", (_data, { decision }) => decision.shortfall > 0),
    wouldEndSparedMatch: on("api.delete", (_data, { matches, env }) => {
      const { allocated, reserved } = change.serversOf(env).groups;
      return matches === "refuse" && allocated.size + reserved.size > 0;
    }),
    isEmpty: ({ event }) => change.serversOf(event.env).size === 0,
  },
  actions: {
    noteSize: assign(on("set.resize", change.noteSize)),
    noteRule: assign(on("set.resize", (data, { reason }) => ({ reason: keepIfSame(data.reason, reason) }))),
    noteNoRoom: assign(({ context }) => ({ reason: keepIfSame(context.reason, context.waiting) })),
    noteBackOff: assign(
      on("set.resize", (data, { decision }) => ({
        reason: keepIfSame(data.reason, decision.backOff && backOffReason(data, decision.backOff)),
      })),
    ),
    takeAssignment: assign(on("set.assign", change.asPlanned)),
    edit: assign(on("api.update", change.edit)),
    count: assign(on("set.count", change.count)),
    noteFailure: assign(on("set.serverFailed", change.noteFailure)),
    noteExit: assign(on("set.serverExited", change.noteExit)),
    endBackOff: assign({ backOff: undefined }),
    markDeleted: assign(({ context, event }) => ({
      meta: { ...context.meta, deletedAt: event.env.now },
      deletedBy: event.type === "api.delete" ? event.by : undefined,
    })),

    startAndRetireServers: perform(on("set.resize", startAndRetireServers)),
    deleteServers: perform(withEnv(({ deletedBy }, env) => deleteSome(change.serversOf(env), deletedBy, env))),
    refuseDelete: perform(({ event: { env } }) =>
      refuse(failure("NotApplicable", `GameServerSet ${env.self.name} has matches in play: use --force to end them`)),
    ),
    openPool: perform(({ event }) => openPool(event.env)),
    askForReview: perform(({ event }) => reviewAt(event.env.now)),
    warn: perform(({ context: { reason } }) => (reason ? warn(reason.code, reason.message) : [])),
    announceSize: perform(on("set.resize", announceSize)),
    announceRemoval: perform(({ event: { env } }) =>
      announceOnFleet(env, "DeletingGameServerSet", `Deleting inactive GameServerSet ${env.self.name}`),
    ),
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
        "set.resize": [
          { guard: "serversKeepFailing", target: ".BackingOff", actions: [...backOff, "warn"] },
          { guard: "hostsHaveNoRoom", target: ".WaitingForRoom", actions: [...waitForRoom, "warn"] },
          { guard: "hasTooManyFree", target: ".Shrinking", actions: followRule },
          { guard: "hasTooFewReady", target: ".Growing", actions: followRule },
          { target: ".Steady", actions: followRule },
        ],
        "set.serverFailed": { actions: "noteFailure" },
        "set.serverExited": { actions: "noteExit" },
        "set.configChanged": { actions: ["endBackOff", "askForReview"] },
        "set.delete": "Deleting",
        "api.delete": [{ guard: "wouldEndSparedMatch", actions: "refuseDelete" }, { target: "Deleting" }],
      },
      states: {
        Steady: {},
        Growing: {},
        Shrinking: {},
        WaitingForRoom: {
          on: { "set.resize": { guard: and(["hostsHaveNoRoom", not("serversKeepFailing")]), actions: waitForRoom } },
        },
        BackingOff: { on: { "set.resize": { guard: "serversKeepFailing", actions: backOff } } },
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
