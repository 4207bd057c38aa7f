import { assign, setup } from "xstate";
import type { ActorAbsent, ApiMessage, ApiUpdate, FleetSeen } from "../../protocol/messages/index.js";
import type { FleetAutoscalerData } from "../../protocol/records/index.js";
import type { FleetAutoscalerSpec } from "../../protocol/resources/index.js";
import { given } from "../given.js";
import { afterUpdate, isSame } from "../metadata.js";
import type { Delivered } from "../turn.js";
import { callDueWebhooks, consultPolicy, forgetAnswers, isAwaitedAnswer, noteAnswer } from "./deciding.js";
import {
  forgetDecisions,
  isNewsOfFleet,
  noteFleet,
  orderSize,
  renewIfDue,
  seekFleet,
  stopFollowing,
} from "./following.js";
import { showDecision, showFailure, showFleetMissing } from "./status.js";

type Data = FleetAutoscalerData;
type Edit = ApiUpdate<FleetAutoscalerSpec>;

const sized = ["orderSize", "showDecision"] as const;
const leftAlone = ["withdrawOrder", "showDecision"] as const;

export const fleetAutoscalerChart = setup({
  types: { context: {} as Data, input: {} as Data, events: {} as Delivered<ApiMessage | FleetSeen> },
  guards: {
    isNewsOfFleet: given(isNewsOfFleet),
    isFleetAbsent: given(({ spec }: Data, { address }: ActorAbsent) => address.name === spec.fleetName),
    isAwaitedAnswer: given(isAwaitedAnswer),
    namesAnotherFleet: given(({ spec }: Data, edit: Edit) => edit.spec.fleetName !== spec.fleetName),
    changesSpec: given(({ spec }: Data, edit: Edit) => !isSame(edit.spec, spec)),
    policyFails: ({ context }) => context.decision?.outcome === "failed",
    noScheduleIsActive: ({ context }) => context.decision?.outcome === "inactive",
    webhookHasNotAnswered: ({ context }) => context.decision?.outcome === "pending",
    webhookWantsNoChange: ({ context }) => context.decision?.outcome === "keep",
    fleetHasAnotherSize: ({ context: { decision, fleet } }) =>
      decision?.outcome === "size" && decision.replicas !== fleet?.replicas,
    scaleDownIsDelayed: ({ context: { decision } }) => decision?.outcome === "size" && decision.delayed === true,
    isLimited: ({ context: { decision } }) => decision?.outcome === "size" && decision.limit !== undefined,
  },
  actions: {
    applyEdit: assign(given((data: Data, edit: Edit) => afterUpdate(data, edit))),
    seekFleet: assign(given(seekFleet)),
    seekAfresh: assign({ soughtSince: undefined }),
    renewIfDue: assign(given(renewIfDue)),
    stopFollowing: given(stopFollowing),
    noteFleet: assign(given(noteFleet)),
    forgetFleet: assign({ seenNumber: 0 }),
    forgetDecisions: assign(forgetDecisions),
    forgetAnswers: assign(given(forgetAnswers)),
    consultPolicy: assign(given(consultPolicy)),
    callDueWebhooks: assign(given(callDueWebhooks)),
    noteAnswer: assign(given(noteAnswer)),
    orderSize: assign(given(orderSize)),
    withdrawOrder: assign({ order: undefined }),
    showDecision: assign(given(showDecision)),
    showFailure: assign(given(showFailure)),
    showFleetMissing: assign(given(showFleetMissing)),
  },
}).createMachine({
  id: "FleetAutoscaler",
  context: ({ input }) => input,
  initial: "SeekingFleet",
  on: {
    "autoscaler.fleetSeen": { guard: "isNewsOfFleet", target: ".Following.Deciding", actions: "noteFleet" },
    "api.update": [
      {
        guard: "namesAnotherFleet",
        target: ".SeekingFleet",
        actions: ["stopFollowing", "forgetFleet", "applyEdit", "forgetDecisions", "seekAfresh", "seekFleet"],
      },
      {
        guard: "changesSpec",
        target: ".SeekingFleet",
        actions: ["applyEdit", "forgetDecisions", "seekAfresh", "seekFleet"],
      },
      { actions: "applyEdit" },
    ],
    "api.delete": { target: ".Removed", actions: "stopFollowing" },
    // What was stored may be as old as the outage, so nothing is decided until the Fleet has spoken again.
    restored: { target: ".SeekingFleet", actions: ["forgetAnswers", "seekFleet"] },
  },
  states: {
    SeekingFleet: {
      on: {
        "api.create": { actions: "seekFleet" },
        deadline: { actions: "seekFleet" },
        "actor.absent": { guard: "isFleetAbsent", target: "FleetMissing" },
      },
    },
    FleetMissing: {
      entry: ["forgetDecisions", "showFleetMissing"],
      on: { deadline: { actions: "seekFleet" } },
    },
    Following: {
      initial: "Deciding",
      on: {
        deadline: { target: ".Deciding", actions: "renewIfDue" },
        "http.answered": { guard: "isAwaitedAnswer", target: ".Deciding", actions: "noteAnswer" },
        "actor.absent": { guard: "isFleetAbsent", target: "FleetMissing", actions: "seekFleet" },
      },
      states: {
        Deciding: {
          entry: ["consultPolicy", "callDueWebhooks"],
          always: [
            { guard: "policyFails", target: "PolicyFailing", actions: ["withdrawOrder", "showFailure"] },
            { guard: "noScheduleIsActive", target: "Inactive", actions: leftAlone },
            { guard: "webhookHasNotAnswered", target: "AwaitingWebhook", actions: leftAlone },
            { guard: "webhookWantsNoChange", target: "Steady", actions: leftAlone },
            { guard: "fleetHasAnotherSize", target: "Scaling", actions: sized },
            { guard: "scaleDownIsDelayed", target: "DelayingScaleDown", actions: sized },
            { guard: "isLimited", target: "Limited", actions: sized },
            { target: "Steady", actions: sized },
          ],
        },
        Steady: {},
        Scaling: {},
        Limited: {},
        DelayingScaleDown: {},
        AwaitingWebhook: {},
        Inactive: {},
        PolicyFailing: {},
      },
    },
    Removed: { type: "final" },
  },
});
