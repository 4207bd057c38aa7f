/** The events, guards and actions of the Fleet's chart. */
import { assign, enqueueActions, raise, setup, type AnyActorRef, type StateValue } from "xstate";
import type { Failure } from "../../protocol/errors.js";
import type {
  ActorAbsent,
  AnalysisReported,
  ApiCreate,
  FleetCheckConfig,
  FleetFollow,
  FleetScale,
  FleetVerb,
  PoolReport,
  RecordFound,
  Wake,
} from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import { auditIdleDelete } from "../audit/index.js";
import { behaviourOf } from "../behaviour.js";
import { announce, DEFER_REPLY, explain, refuse, warn, type Effects } from "../effects.js";
import type { Decided, Delivered, Env } from "../env.js";
import { keepIfSame } from "../metadata.js";
import { innermostState } from "../state-names.js";
import { announceFailures, announceRevision, announceUpkeep, explainStatus } from "./announcements.js";
import { creditConfig, creditWrite } from "./authors.js";
import * as config from "./config.js";
import * as followers from "./followers.js";
import * as gates from "./gates.js";
import * as pool from "./pool-link.js";
import * as release from "./release.js";
import * as requests from "./requests.js";
import { currentOf, isCurrentActive, isCurrentStable, revisionOf } from "./revisions.js";
import * as runs from "./runs.js";
import { statusOf } from "./status.js";
import { blueGreenOf, canaryOf, currentStep, pausesForPromotion, stepsOf } from "./strategy.js";
import { keepUp, nextWake } from "./timers.js";

type Message =
  | ApiCreate
  | PoolReport
  | AnalysisReported
  | FleetFollow
  | FleetScale
  | FleetCheckConfig
  | RecordFound
  | ActorAbsent
  | Wake;
type VerbEvent = FleetVerb["verb"] | "promoteFull";
/** What the chart sends to itself. `before` is the record as the message found it. */
type Inner = { type: VerbEvent | "review" } | { type: "publish"; before: FleetData; followersAsked: boolean };
/** The decision on a user's request is why it is refused, if it is. */
export type FleetEvent =
  | Delivered<Message | Inner>
  | Decided<"api.delete" | "fleet.verb", Failure | undefined>
  | (requests.Update & { decision: Failure | undefined });
type Args = { context: FleetData; event: FleetEvent; self: AnyActorRef };

const { on, withEnv, perform } = behaviourOf<FleetData, FleetEvent>();

export const eventOfVerb = ({ verb, full }: FleetVerb): VerbEvent =>
  verb === "promote" && full ? "promoteFull" : verb;

/** The chart as the present event found it. */
function atRest({ self }: Args): { state: string; data: FleetData } {
  const { value, context } = self.getSnapshot() as { value: StateValue; context: FleetData };
  return { state: innermostState(value), data: context };
}

/** A field that comes out equal stays the same object, so that a turn which changes nothing writes nothing. */
function changed(change: (args: Args) => FleetData): (args: Args) => Partial<FleetData> {
  return (args) => {
    const fields = Object.entries(change(args)) as [keyof FleetData, unknown][];
    return Object.fromEntries(fields.map(([field, value]) => [field, keepIfSame<unknown>(args.context[field], value)]));
  };
}

const move = (change: (data: FleetData, env: Env) => FleetData) => changed(withEnv(change));
const asks = (question: (data: FleetData, now: number) => unknown) =>
  withEnv((data, { now }) => Boolean(question(data, now)));
const compare = (effectsOf: (after: FleetData, before: FleetData) => Effects) =>
  perform((args) => effectsOf(args.context, atRest(args).data));
const aboutRevision = (reason: string, text: (revision: number, data: FleetData) => string) =>
  perform(({ context }) => announce(reason, text(currentOf(context).number, context)));

const isReleased = (data: FleetData): boolean => isCurrentActive(data) && isCurrentStable(data);

export const fleetSetup = setup({
  types: { context: {} as FleetData, events: {} as FleetEvent, input: {} as FleetData },
  guards: {
    doesNotApply: on(["api.update", "api.delete", "fleet.verb"], (_data, { decision }) => decision !== undefined),
    changesTemplate: on("api.update", requests.changesTemplate),
    changesSteps: on("api.update", requests.changesSteps),
    mayAwaitPool: on("api.update", ({ replies }, { dryRun }) => !dryRun && replies.length < pool.AWAITED_REPLIES_MAX),
    undoesToOtherTemplate: on("fleet.verb", (data, verb) => {
      return verb.verb === "undo" && requests.undoTarget(data, verb) !== currentOf(data);
    }),
    mayAwaitConfig: asks((data) => data.config && data.replies.length < pool.AWAITED_REPLIES_MAX),
    isAwaitedConfig: on("record.found", config.isAwaitedConfig),
    changesConfig: on("record.found", config.changesConfig),
    onlyIfIdle: on("api.delete", (_data, { matches, dryRun }) => matches === "refuse" && !dryRun),
    sparesMatches: on("api.delete", (_data, { matches }) => matches === "drain"),
    endsMatches: on("api.delete", (_data, { matches = "end" }) => matches === "end"),
    isStaleReport: on("fleet.poolReported", (data, report) => !pool.isNewReport(data, report)),
    poolHoldsMatches: on("fleet.poolReported", pool.refusesToClose),
    poolWasIdle: asks((data) => data.close === "if-idle" && data.plan?.body.close && pool.isPlanAcknowledged(data)),
    nothingIsLeft: asks(
      (data) => data.report?.closed && !data.config && data.runs.length === 0 && data.replies.length === 0,
    ),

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
    isPauseDue: asks((data) => currentStep(data)?.pause && data.attempt.pausedAt === undefined),
    isPauseOver: asks(gates.isPauseOver),
    isWeightDue: asks(gates.isWeightDue),
    isStepDone: asks(gates.isStepDone),
    hasStepLeft: asks(currentStep),
    maySwitch: asks(gates.maySwitch),
    isSwitched: asks(isCurrentActive),
    isSwitchedForAnalysis: asks((data) => isCurrentActive(data) && gates.needsPostAnalysis(data)),
    isSwitchStored: asks((data) => isCurrentActive(data) && gates.isPoolUpToDate(data)),
    passedPostAnalysis: asks(
      (data) => gates.hasPassed(data, "post") || (!gates.needsPostAnalysis(data) && gates.isPoolUpToDate(data)),
    ),
    analysisFailed: asks(gates.failedRun),
    analysisIsInconclusive: asks(gates.inconclusiveRun),
    isOverdue: asks(gates.isOverdue),

    // The guards of verbs read only the context, so that a gateway can ask the chart which verbs apply.
    isInFlight: ({ context }) => !isReleased(context),
    hasPausedSpec: ({ context }) => context.spec.paused === true,
    isPausedByHand: ({ context }) => context.spec.paused === true && !isReleased(context),
    isPausedByHandAlone: ({ context }) => context.spec.paused === true && context.attempt.pausedAt === undefined,
    returnsToStable: ({ context }) => isCurrentStable(context) && !isReleased(context),
    stepWasInconclusive: ({ context }) => gates.runFor(context, "step")?.verdict === "Inconclusive",
  },
  actions: {
    // Each of these events waits until the chart is at rest, and so finds the state that the last one led to.
    // A review can move the chart, by a missed deadline say, and the state that follows needs a review of its own.
    thenPublish: enqueueActions(({ enqueue, ...args }) => {
      const { event, self } = args;
      const { type, env } = event;
      const followersAsked =
        (type === "fleet.follow" && event.seen === undefined) || type === "fleet.scale" || type === "restored";
      enqueue.sendTo(self, { type: "review", env });
      enqueue.sendTo(self, { type: "review", env });
      enqueue.sendTo(self, { type: "publish", env, before: atRest(args).data, followersAsked });
    }),
    raiseVerb: raise(on("fleet.verb", (_data, verb) => ({ type: eventOfVerb(verb), env: verb.env }))),

    keepUp: assign(changed((args) => keepUp(args.context, args.event.env.now, atRest(args).state))),
    reviewRuns: assign(changed((args) => runs.reviewRuns(args.context, atRest(args).state))),
    reviewConfig: assign(move(config.reviewConfig)),
    updatePlan: assign(move(pool.updatePlan)),
    updateStatus: assign(
      changed((args) => {
        const status = statusOf(args.context, atRest(args).state, args.event.env.now);
        return followers.numberView({ ...args.context, status }, args.event.env);
      }),
    ),
    dropAnswered: assign(move((data, { now }) => pool.dropAnswered(data, now))),
    setDeadline: assign(withEnv((data, { now }) => ({ wakeAt: nextWake(data, now) }))),

    storeUpdate: assign(changed(on("api.update", requests.storeUpdate))),
    takeTemplate: assign(move(release.takeTemplate)),
    creditWriter: assign(changed(on("api.update", (data, { by }) => creditWrite(data, by)))),
    creditConfigWriter: assign(changed(on("record.found", creditConfig))),
    restoreTemplate: assign(changed(on("fleet.verb", requests.undo))),
    awaitPool: assign(
      changed(({ context, event: { type, env } }) =>
        pool.awaitPool(context, type === "api.update" ? "update" : type === "api.delete" ? "delete" : "verb", env),
      ),
    ),
    checkConfig: assign(
      changed(
        on("fleet.checkConfig", (data, { release: name, asker, env }) =>
          pool.awaitPool(config.beginRound(config.forgetDifference(data, name), env, asker), "config", env),
        ),
      ),
    ),
    noteConfig: assign(changed(on("record.found", config.noteConfig))),
    takeReport: assign(changed(on("fleet.poolReported", pool.takeReport))),
    takeVerdict: assign(changed(on("fleet.analysisReported", runs.takeVerdict))),
    forgetAbsentRun: assign(changed(on("actor.absent", runs.forgetAbsentRun))),
    addFollower: assign(changed(on("fleet.follow", followers.follow))),
    scaleForFollower: assign(changed(on("fleet.scale", followers.scale))),

    startOver: assign(move((data) => release.beginAttempt(data))),
    countRetry: assign(move(release.countRetry)),
    beginWait: assign(move(release.beginWait)),
    beginReplacing: assign(move(release.beginReplacing)),
    allocateOldServersFirst: assign(move((data) => release.withAttempt(data, { oldFirst: true }))),
    beginPause: assign(move((data, { now }) => release.withAttempt(data, { pausedAt: now }))),
    pause: assign(move((data) => requests.withSpec(data, { paused: true }))),
    unpause: assign(move(requests.unpause)),
    passCheckpoint: assign(move(release.passCheckpoint)),
    beginSteps: assign(move(release.beginSteps)),
    applyWeight: assign(move(release.applyWeight)),
    nextStep: assign(move(release.nextStep)),
    switchToCurrent: assign(move(release.switchToCurrent)),
    becomeStable: assign(move(release.becomeStable)),
    haltForVerdict: assign(move((data, { now }) => release.withAttempt(data, { inconclusiveAt: now }))),
    overruleVerdict: assign(move(release.overruleVerdict)),
    abortOnRequest: assign(move((data, env) => release.abort(data, release.ON_REQUEST, env))),
    abortForVerdict: assign(move(release.abortForVerdict)),
    abortForDeadline: assign(move(release.abortForDeadline)),
    promoteFully: assign(move(release.promoteFully)),
    closeIfIdle: assign(on("api.delete", (_data, { by, via }) => ({ close: "if-idle", deleteAsked: { by, via } }))),
    stayOpen: assign(move(pool.stayOpen)),
    endFreeServers: assign(move((data, env) => requests.beginClosing(data, "drain", env))),
    endAllServers: assign(changed(on("api.delete", requests.beginEnding))),

    refuse: perform(
      on(["api.update", "api.delete", "fleet.verb"], (_data, { decision }) => (decision ? refuse(decision) : [])),
    ),
    auditDeletion: perform(({ event }) => auditIdleDelete(event.env)),
    deferReply: perform(() => DEFER_REPLY),
    answerAwaited: perform(withEnv(pool.answerAwaited)),
    refuseDeletion: perform(on("fleet.poolReported", pool.refuseDeletion)),
    acknowledgeReport: perform(on("fleet.poolReported", pool.acknowledgeReport)),
    acknowledgeVerdict: perform(on("fleet.analysisReported", runs.acknowledgeVerdict)),
    sendPlan: perform(on("publish", (data, { env, before }) => pool.sendPlan(data, env, before))),
    resendPlan: perform(withEnv(pool.sendPlan)),
    askForConfig: perform(on("publish", (data, { env, before }) => config.askForConfig(data, env, before))),
    askForConfigAgain: perform(withEnv(config.askForConfig)),
    storeSnapshot: perform(on("record.found", config.storeSnapshot)),
    dropSnapshots: perform((args) => {
      const { context, event } = args;
      return event.type === "publish"
        ? config.dropSnapshots(context, [event.before, atRest(args).data], event.env)
        : [];
    }),
    commandRuns: perform((args) => {
      const { context, event } = args;
      const before = event.type === "publish" ? event.before : undefined;
      return runs.commandRuns(context, atRest(args).state, event.env, before);
    }),
    tellFollowers: perform(
      on("publish", (data, { env, before, followersAsked }) =>
        followersAsked || data.shown !== before.shown ? followers.tellFollowers(data, env) : [],
      ),
    ),
    repeatToFollowers: perform(withEnv((data, env) => followers.tellFollowers(data, env, true))),
    tellFollowersOfRemoval: perform(withEnv(followers.tellFollowersOfRemoval)),

    explainStatus: compare(explainStatus),
    explainNoChange: perform(() => explain("the release was aborted already")),
    announceRevision: compare(announceRevision),
    announceFailures: compare(announceFailures),
    announceUpkeep: compare(announceUpkeep),
    announcePause: aboutRevision("ReleasePaused", (revision) => `The release of revision ${revision} is paused`),
    announceStep: aboutRevision(
      "StepCompleted",
      (_, data) => `Step ${data.attempt.step} of ${stepsOf(data).length} is done`,
    ),
    announceWeight: aboutRevision(
      "WeightChanged",
      (revision, { attempt }) => `Revision ${revision} gets ${attempt.weight}% of new matches`,
    ),
    announceSwitch: aboutRevision(
      "Switched",
      (revision, data) => `New matches go to revision ${revision}, not ${revisionOf(data, data.active).number}`,
    ),
    announceCompletion: aboutRevision("ReleaseCompleted", (revision) => `Revision ${revision} is stable`),
    announceRetry: aboutRevision("ReleaseRetried", (revision) => `The release of revision ${revision} starts over`),
    announceFullPromotion: aboutRevision(
      "PromotedFully",
      (revision) => `Revision ${revision} skips its remaining pauses, steps and analyses`,
    ),
    announceDraining: perform(() => announce("Deleting", "Ending free servers, and waiting for matches to end")),
    announceEnding: perform(() => announce("Deleting", "Ending every server")),
    warnInconclusive: perform(({ context }) =>
      warn(
        "AnalysisInconclusive",
        `${gates.inconclusiveRun(context)?.name} is inconclusive: promote or abort the release`,
      ),
    ),
    warnAborted: perform(({ context }) => {
      const cause = context.attempt.abort?.cause ?? release.ON_REQUEST;
      return warn("RolloutAborted", `Revision ${currentOf(context).number} is aborted: ${cause}`);
    }),
  },
});
