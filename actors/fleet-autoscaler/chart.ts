import { assign, raise, setup } from "xstate";
import type { ApiMessage, ApiUpdate, FleetSeen } from "../../protocol/messages/index.js";
import type { FleetAutoscalerData, ScalingDecision } from "../../protocol/records/index.js";
import type { FleetAutoscalerSpec } from "../../protocol/resources/index.js";
import { behaviourOf } from "../behaviour.js";
import type { Delivered, Env } from "../env.js";
import { afterUpdate, isSame, keepIfSame } from "../metadata.js";
import * as deciding from "./deciding.js";
import * as following from "./following.js";
import { announceDecision, statusAfter, statusWithoutFleet, warnFleetMissing, warnOfFailure } from "./status.js";

type Data = FleetAutoscalerData;
type Event =
  Delivered<Exclude<ApiMessage, ApiUpdate> | ApiUpdate<FleetAutoscalerSpec> | FleetSeen> | deciding.PolicyAnswered;

const { on, withEnv, perform } = behaviourOf<Data, Event>();

const onDecision = <Result>(handle: (data: Data, decision: ScalingDecision, env: Env) => Result) =>
  on("policy.answered", (data, event) => handle(data, deciding.decisionOf(data, event), event.env));
const policySays = (outcome: ScalingDecision["outcome"]) =>
  on("policy.answered", (_data, { wanted }) => wanted.outcome === outcome);

const seekFleet = ["followFleet", "scheduleSearch"] as const;
const show = ["announceDecision", "showDecision"] as const;
const leaveAlone = ["withdrawOrder", ...show] as const;

export const fleetAutoscalerChart = setup({
  types: { context: {} as Data, input: {} as Data, events: {} as Event },
  guards: {
    isLatestOfFleet: on("autoscaler.fleetSeen", following.isLatestOfFleet),
    isFleetAbsent: on("actor.absent", ({ spec }, { address }) => address.name === spec.fleetName),
    isAwaitedAnswer: on("http.answered", deciding.isAwaitedAnswer),
    isRenewalDue: withEnv(({ followAt }, { now }) => now >= followAt),
    namesAnotherFleet: on("api.update", ({ spec }, edit) => edit.spec.fleetName !== spec.fleetName),
    changesSpec: on("api.update", ({ spec }, edit) => !isSame(edit.spec, spec)),
    policyFails: policySays("failed"),
    noScheduleIsActive: policySays("inactive"),
    webhookHasNotAnswered: policySays("pending"),
    webhookWantsNoChange: policySays("keep"),
    isOrderDue: onDecision((data, decision, { now }) => following.dueOrder(data, decision, now) !== undefined),
    fleetHasAnotherSize: ({ context: { order, fleet } }) => order?.replicas !== fleet?.replicas,
    wantedMoreLately: ({ context: { recent } }) => Boolean(recent?.peaks.length),
    isAtMinimumOrMaximum: onDecision((_data, decision) => decision.outcome === "size" && decision.limit !== undefined),
  },
  actions: {
    applyEdit: assign(on("api.update", (data, edit) => afterUpdate(data, edit))),
    scheduleSearch: assign(withEnv(following.scheduleSearch)),
    scheduleRenewal: assign({ followAt: ({ event }) => event.env.now + following.FOLLOW_RENEWAL_MS }),
    seekAfresh: assign({ soughtSince: undefined }),
    noteFleet: assign(on("autoscaler.fleetSeen", following.noteFleet)),
    forgetFleet: assign({ seenNumber: 0 }),
    forgetDecisions: assign(following.forgetDecisions),
    forgetAnswers: assign(deciding.forgetAnswers),
    noteAnswer: assign(on("http.answered", deciding.noteAnswer)),
    consultPolicy: raise(withEnv(deciding.consultPolicy)),
    rememberAnswer: assign(on("policy.answered", deciding.rememberAnswer)),
    noteOrder: assign(onDecision(following.noteOrder)),
    withdrawOrder: assign({ order: undefined }),
    showDecision: assign(
      onDecision((data, decision) => ({ status: keepIfSame(data.status, statusAfter(data, decision)) })),
    ),
    showFleetMissing: assign(
      withEnv((data, env) => ({ status: keepIfSame(data.status, statusWithoutFleet(data, env)) })),
    ),

    followFleet: perform(withEnv(following.follow)),
    confirmIfRepeated: perform(
      on("autoscaler.fleetSeen", (data, { repeated, number, env }) =>
        repeated ? following.follow(data, env, number) : [],
      ),
    ),
    stopFollowing: perform(withEnv(following.stopFollowing)),
    callWebhooks: perform(
      on("policy.answered", (_data, { calls }) => calls.map((request) => ({ type: "call", request }))),
    ),
    sendOrder: perform(withEnv(following.sendOrder)),
    announceDecision: perform(onDecision(announceDecision)),
    warnOfFailure: perform(onDecision(warnOfFailure)),
    warnFleetMissing: perform(withEnv(warnFleetMissing)),
  },
}).createMachine({
  id: "FleetAutoscaler",
  context: ({ input }) => input,
  initial: "SeekingFleet",
  on: {
    "autoscaler.fleetSeen": {
      guard: "isLatestOfFleet",
      target: ".Following.Consulting",
      actions: ["confirmIfRepeated", "noteFleet"],
    },
    "api.update": [
      {
        guard: "namesAnotherFleet",
        target: ".SeekingFleet",
        actions: ["stopFollowing", "forgetFleet", "applyEdit", "forgetDecisions", "seekAfresh", ...seekFleet],
      },
      {
        guard: "changesSpec",
        target: ".SeekingFleet",
        actions: ["applyEdit", "forgetDecisions", "seekAfresh", ...seekFleet],
      },
      { actions: "applyEdit" },
    ],
    "api.delete": { target: ".Removed", actions: "stopFollowing" },
    // What was stored may be as old as the outage, so nothing is decided until the Fleet is heard again.
    restored: { target: ".SeekingFleet", actions: ["forgetAnswers", ...seekFleet] },
  },
  states: {
    SeekingFleet: {
      on: {
        "api.create": { actions: seekFleet },
        deadline: { actions: seekFleet },
        "actor.absent": { guard: "isFleetAbsent", target: "FleetMissing" },
      },
    },
    FleetMissing: {
      entry: ["forgetDecisions", "warnFleetMissing", "showFleetMissing"],
      on: { deadline: { actions: seekFleet } },
    },
    Following: {
      initial: "Consulting",
      on: {
        deadline: [
          { guard: "isRenewalDue", target: ".Consulting", actions: ["followFleet", "scheduleRenewal"] },
          { target: ".Consulting" },
        ],
        "http.answered": { guard: "isAwaitedAnswer", target: ".Consulting", actions: "noteAnswer" },
        "actor.absent": { guard: "isFleetAbsent", target: "FleetMissing", actions: seekFleet },
      },
      states: {
        Consulting: {
          entry: "consultPolicy",
          on: { "policy.answered": { target: "Deciding", actions: ["rememberAnswer", "callWebhooks"] } },
        },
        Deciding: {
          always: [
            {
              guard: "policyFails",
              target: "PolicyFailing",
              actions: ["withdrawOrder", "warnOfFailure", "showDecision"],
            },
            { guard: "noScheduleIsActive", target: "Inactive", actions: leaveAlone },
            { guard: "webhookHasNotAnswered", target: "AwaitingWebhook", actions: leaveAlone },
            { guard: "webhookWantsNoChange", target: "Steady", actions: leaveAlone },
            { guard: "isOrderDue", actions: ["noteOrder", "sendOrder"] },
            { guard: "fleetHasAnotherSize", target: "Scaling", actions: show },
            { guard: "wantedMoreLately", target: "DelayingScaleDown", actions: show },
            { guard: "isAtMinimumOrMaximum", target: "Limited", actions: show },
            { target: "Steady", actions: show },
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
