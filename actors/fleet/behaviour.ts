/** The words of the Fleet's chart: its events, guards and actions. */
import { assign, enqueueActions, raise, setup } from "xstate";
import type {
  ActorAbsent,
  AnalysisReported,
  ApiCreate,
  ApiDelete,
  FleetFollow,
  FleetScale,
  FleetVerb,
  PoolReport,
  Wake,
} from "../../protocol/messages/index.js";
import type { FleetData, Stage } from "../../protocol/records/index.js";
import type { Failure } from "../../protocol/errors.js";
import { given } from "../given.js";
import { keepIfSame } from "../metadata.js";
import type { Delivered, Turn } from "../turn.js";
import * as followers from "./followers.js";
import * as gates from "./gates.js";
import * as pool from "./pool-link.js";
import * as release from "./release.js";
import * as requests from "./requests.js";
import { currentOf, isCurrentActive, isCurrentStable } from "./revisions.js";
import * as runs from "./runs.js";
import { blueGreenOf, canaryOf, pausesForPromotion, stepInHand } from "./strategy.js";
import { keepUp, publish } from "./upkeep.js";

type Verb = Delivered<FleetVerb>;
type Message =
  ApiCreate | ApiDelete | FleetVerb | PoolReport | AnalysisReported | FleetFollow | FleetScale | ActorAbsent | Wake;
/** What the chart says to itself. */
type Inner =
  { type: "promote" | "promoteFull" | "abort" | "retry" | "review" } | { type: "publish"; followersAsked: boolean };
type Event = Delivered<Message | Inner> | requests.Update;
type Args = { context: FleetData; event: Event };

/** A field that comes out equal stays the same object, so that a turn which changes nothing writes nothing. */
function onMessage<Body>(change: (data: FleetData, message: Body) => FleetData): (args: Args) => Partial<FleetData> {
  return given((data: FleetData, message: Body) => {
    const fields = Object.entries(change(data, message)) as [keyof FleetData, unknown][];
    return Object.fromEntries(fields.map(([field, value]) => [field, keepIfSame<unknown>(data[field], value)]));
  });
}

function inTurn(change: (data: FleetData, turn: Turn) => FleetData): (args: Args) => Partial<FleetData> {
  return onMessage((data, { turn }: Event) => change(data, turn));
}

function asks(question: (data: FleetData, now: number) => unknown): (args: Args) => boolean {
  return ({ context, event }) => Boolean(question(context, event.turn.now));
}

function refusalOf({ context, event }: Args): Failure | undefined {
  if (event.type === "api.update") return requests.updateRefusal(context, event);
  if (event.type === "api.delete") return requests.deleteRefusal(context, event);
  return event.type === "fleet.verb" ? requests.verbRefusal(context, event) : undefined;
}

export const fleetSetup = setup({
  types: { context: {} as FleetData, events: {} as Event, input: {} as FleetData },
  guards: {
    doesNotApply: (args) => refusalOf(args) !== undefined,
    changesTemplate: given(requests.changesTemplate),
    changesSteps: given(requests.changesSteps),
    undoesToOtherTemplate: given(
      (data: FleetData, verb: Verb) => verb.verb === "undo" && requests.undoTarget(data, verb) !== currentOf(data),
    ),
    onlyIfIdle: given((_: FleetData, { matches, dryRun }: ApiDelete) => matches === "refuse" && !dryRun),
    sparesMatches: given((_: FleetData, { matches }: ApiDelete) => matches === "drain"),
    endsMatches: given((_: FleetData, { matches = "end" }: ApiDelete) => matches === "end"),
    poolWasIdle: asks(
      (data) => data.close === "if-idle" && data.plan?.body.close && data.report?.plan === data.plan.number,
    ),
    nothingIsLeft: asks((data) => data.report?.closed && data.runs.length === 0 && data.replies.length === 0),

    isAlreadyStable: asks(release.isSettled),
    usesRollingUpdate: asks((data) => data.spec.strategy.type === "RollingUpdate"),
    usesRecreate: asks((data) => data.spec.strategy.type === "Recreate"),
    usesCanary: asks(canaryOf),
    isFastTracked: asks((data) => data.attempt.fastTrack ?? isCurrentActive(data)),
    mayBeginReplacing: asks((data) => !isCurrentActive(data) && !data.spec.paused),
    isReplaced: asks(gates.isReplaced),
    isKeptBusy: asks(
      (data) => isCurrentActive(data) && !data.attempt.oldFirst && !data.spec.paused && gates.isFilled(data),
    ),

    isFilledForAnalysis: asks((data) => blueGreenOf(data)?.prePromotionAnalysis && gates.isFilled(data)),
    passedAndPauses: asks((data) => pausesForPromotion(data) && gates.hasPassedPreview(data)),
    passedPreview: asks(gates.hasPassedPreview),
    isPauseOver: asks(gates.isPauseOver),
    isWeightDue: asks(gates.isWeightDue),
    isStepDone: asks(gates.isStepDone),
    hasNoStepLeft: asks((data) => !stepInHand(data)),
    isPausedByHandAlone: asks((data) => data.spec.paused && data.attempt.pausedAt === undefined),
    maySwitch: asks(gates.maySwitch),
    isSwitchedForAnalysis: asks((data) => isCurrentActive(data) && gates.needsPostAnalysis(data)),
    isSwitchStored: asks((data) => isCurrentActive(data) && gates.isPoolUpToDate(data)),
    passedPostAnalysis: asks(
      (data) => gates.hasPassed(data, "post") || (!gates.needsPostAnalysis(data) && gates.isPoolUpToDate(data)),
    ),
    analysisFailed: asks(gates.failedRun),
    analysisIsInconclusive: asks(gates.inconclusiveRun),
    isOverdue: asks(gates.isOverdue),
    returnsToStable: asks(isCurrentStable),
    wasInPreAnalysis: asks((data) => data.attempt.stage === "PreAnalysis"),
    wasStepping: asks((data) => data.attempt.stage === "Stepping"),
    wasInPostAnalysis: asks((data) => data.attempt.stage === "PostAnalysis"),
  },
  actions: {
    refuse: (args) => {
      const refusal = refusalOf(args);
      if (refusal) args.event.turn.refuse(refusal);
    },
    // Raised events wait until the eventless transitions have run out, so each of these sees a chart at rest.
    // A review can move the chart, by a missed deadline say, and the state that follows needs a review of its own.
    thenPublish: enqueueActions(({ enqueue, event }) => {
      const { type, turn } = event;
      const followersAsked =
        (event.type === "fleet.follow" && event.seen === undefined) || type === "fleet.scale" || type === "restored";
      enqueue.raise({ type: "review", turn });
      enqueue.raise({ type: "review", turn });
      enqueue.raise({ type: "publish", turn, followersAsked });
    }),
    raiseVerb: raise(({ event }) => {
      const { verb, full, turn } = event as Verb;
      return { type: verb === "undo" ? "review" : verb === "promote" && full ? "promoteFull" : verb, turn };
    }),
    keepUp: assign(inTurn(keepUp)),
    publish: assign(
      onMessage((data, event: Event & { followersAsked: boolean }) => publish(data, event.turn, event.followersAsked)),
    ),

    storeUpdate: assign(onMessage(requests.storeUpdate)),
    releaseUpdate: assign(onMessage(requests.releaseUpdate)),
    restoreTemplate: assign(onMessage(requests.undo)),
    answerOncePoolHasIt: assign(inTurn((data, turn) => pool.awaitPool(data, "verb", turn))),
    takeReport: assign(onMessage(pool.takeReport)),
    resendUnanswered: assign(inTurn((data, turn) => runs.resendCommandsNow(pool.resendPlanNow(data, turn)))),
    takeVerdict: assign(onMessage(runs.takeVerdict)),
    forgetAbsentRun: assign(onMessage(runs.forgetAbsentRun)),
    addFollower: assign(onMessage(followers.follow)),
    scaleForFollower: assign(onMessage(followers.scale)),

    noteStage: assign(({ context }, { stage }: { stage: Stage }) => release.enterStage(context, stage)),
    startOver: assign(inTurn((data) => release.beginAttempt(data))),
    beginReplacing: assign(inTurn(release.beginReplacing)),
    allocateOldServersFirst: assign(inTurn((data) => release.withAttempt(data, { oldFirst: true }))),
    beginPause: assign(inTurn(release.beginPause)),
    unpause: assign(inTurn(requests.unpause)),
    passCheckpoint: assign(inTurn(release.passCheckpoint)),
    beginSteps: assign(inTurn(release.beginSteps)),
    applyWeight: assign(inTurn(release.applyWeight)),
    nextStep: assign(inTurn(release.nextStep)),
    switchToCurrent: assign(inTurn(release.switchToCurrent)),
    becomeStable: assign(inTurn(release.becomeStable)),
    haltForVerdict: assign(inTurn(release.haltForVerdict)),
    overruleVerdict: assign(inTurn(release.overruleVerdict)),
    abortOnRequest: assign(inTurn((data, turn) => release.abort(data, "aborted on request", turn))),
    abortForVerdict: assign(inTurn(release.abortForVerdict)),
    abortForDeadline: assign(inTurn(release.abortForDeadline)),
    retry: assign(inTurn(release.retry)),
    promoteFully: assign(inTurn(release.promoteFully)),

    askPoolIfIdle: assign(onMessage(requests.askPoolIfIdle)),
    endFreeServers: assign(inTurn((data, turn) => requests.beginClosing(data, "drain", turn))),
    endAllServers: assign(inTurn((data, turn) => requests.beginClosing(data, "end", turn))),
    tellFollowersOfRemoval: ({ context, event }) => followers.tellFollowersOfRemoval(context, event.turn),
  },
});
