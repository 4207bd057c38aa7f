import { assign, setup } from "xstate";
import type { ApiCreate, ApiDelete, ApiUpdate, MachineAsked, Wake } from "../../protocol/messages/index.js";
import type { HostPoolData } from "../../protocol/records/index.js";
import type { HostPoolSpec } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import { behaviourOf } from "../behaviour.js";
import { warn, type Effect } from "../effects.js";
import type { Decided, Delivered, Env } from "../env.js";
import { afterUpdate, isSame, keepIfSame } from "../metadata.js";
import { directHosts } from "./orders.js";
import type { PoolPlan } from "./plan.js";
import { noteAnswer } from "./setbacks.js";
import { announceStages, outlookOf, statusOf, type Outlook } from "./status.js";

type Data = HostPoolData;
/** Nothing, for a survey of an earlier round. */
export type SurveyDecision = PoolPlan | { doubt: string } | undefined;
export type HostPoolEvent =
  | Delivered<ApiCreate | ApiUpdate<HostPoolSpec> | ApiDelete | MachineAsked | Wake>
  | Decided<"hostPool.surveyed", SurveyDecision>;

const { on, withEnv, perform } = behaviourOf<Data, HostPoolEvent>();

const NOTE_SURVEY_MS = 60_000;
const UNATTENDED_MS = NOTE_SURVEY_MS + 45_000;
export const AWAITING_SURVEY = "it waits for a gateway to ask its provider which machines exist";
const UNATTENDED = "no gateway has answered it for over a minute, so it changes nothing";

/** For the transitions that come after those for a stale survey and for a doubt. */
const onPlan = <Result>(handle: (pool: Data, plan: PoolPlan, env: Env) => Result) =>
  on("hostPool.surveyed", (pool, { decision, env }) => handle(pool, decision as PoolPlan, env));
const outlookIs = (outlook: Outlook) => onPlan((pool, plan) => outlookOf(pool, plan) === outlook);
const saying = ({ status }: Data, message: string): Partial<Data> => ({
  status: keepIfSame(status, { ...status, message }),
});
const inDoubt = (decision: SurveyDecision): string =>
  `it changes nothing while its provider's answer is in doubt: ${decision?.doubt}`;

function errand({ machines }: Data, { self, state, now }: Env, create: string[] = []): Effect {
  const due = state === "InDoubt" ? [] : machines.filter(({ removeAt = Infinity }) => removeAt <= now);
  return { type: "errand", errand: { pool: self.name, create, remove: due.map(({ name }) => name) } };
}

function keepPlan(pool: Data, plan: PoolPlan, env: Env): Partial<Data> {
  return {
    machines: keepIfSame(pool.machines, plan.machines),
    recent: keepIfSame(pool.recent, plan.recent),
    setback: plan.setback,
    sample: keepIfSame(pool.sample, plan.survey.sample ?? pool.sample),
    status: keepIfSame(pool.status, statusOf(pool, plan)),
    round: plan.isNewRound ? env.nextNumber(pool.round) : pool.round,
  };
}

/** The time in which a doubted host can show itself starts again with each load. */
function restartDoubts({ machines }: Data, { now }: Env): Partial<Data> {
  const restarted = machines.map((each) => (each.doubtedSince === undefined ? each : { ...each, doubtedSince: now }));
  return { machines: keepIfSame(machines, restarted), surveyedAt: now };
}

const askAnew = ["beginRound", "askForSurvey"] as const;
const followPlan = ["noteSurvey", "announceStages", "keepPlan", "directHosts", "askForMachines"] as const;

export const hostPoolChart = setup({
  types: { context: {} as Data, input: {} as Data, events: {} as HostPoolEvent },
  guards: {
    isOfEarlierRound: on("hostPool.surveyed", (_pool, { decision }) => decision === undefined),
    answerIsInDoubt: on("hostPool.surveyed", (_pool, { decision }) => decision?.doubt !== undefined),
    lastMachineHasGone: onPlan(({ meta }, { machines }) => meta.deletedAt !== undefined && machines.length === 0),
    isBeingDeleted: outlookIs("deleting"),
    machinesFailToCome: outlookIs("backingOff"),
    needsMoreThanMaximum: outlookIs("atMaximum"),
    machinesAreComing: outlookIs("growing"),
    machinesAreLeaving: outlookIs("shrinking"),
    wantedMoreLately: outlookIs("delaying"),
    noGatewayAnswers: withEnv(({ surveyedAt }, { now }) => now >= surveyedAt + UNATTENDED_MS),
    changesSpec: on("api.update", ({ spec }, edit) => !isSame(spec, edit.spec)),
    hasNoMachine: ({ context }) => context.machines.length === 0,
    abandonsMachines: on("api.delete", (_pool, { graceSeconds }) => graceSeconds === 0),
  },
  actions: {
    applyEdit: assign(on("api.update", (pool, edit) => afterUpdate(pool, edit))),
    startAfresh: assign({ setback: undefined, sample: undefined }),
    markDeleted: assign(
      withEnv(({ meta }, { now }) => ({ meta: meta.deletedAt === undefined ? { ...meta, deletedAt: now } : meta })),
    ),
    beginRound: assign(withEnv(({ round }, env) => ({ round: env.nextNumber(round) }))),
    restartDoubts: assign(withEnv(restartDoubts)),
    noteSurvey: assign(
      withEnv(({ surveyedAt }, { now }) => ({ surveyedAt: now < surveyedAt + NOTE_SURVEY_MS ? surveyedAt : now })),
    ),
    noteAnswer: assign(on("hostPool.asked", (pool, answer) => noteAnswer(pool, answer, answer.env))),
    keepPlan: assign(onPlan(keepPlan)),
    showAwaitingSurvey: assign(({ context }) => saying(context, AWAITING_SURVEY)),
    showUnattended: assign(({ context }) => saying(context, UNATTENDED)),
    showDoubt: assign(on("hostPool.surveyed", (pool, { decision }) => saying(pool, inDoubt(decision)))),

    askForSurvey: perform(withEnv((pool, env) => errand(pool, env))),
    askForMachines: perform(
      onPlan((pool, { isNewRound, create }, env) => (isNewRound ? [errand(pool, env, create)] : [])),
    ),
    directHosts: perform(onPlan(directHosts)),
    announceStages: perform(onPlan((pool, { machines }) => announceStages(pool, machines))),
    warnOfDoubt: perform(
      on("hostPool.surveyed", (_pool, { decision, env }) =>
        env.state === "InDoubt" ? [] : [warn("ProviderInDoubt", `The pool changes nothing: ${decision?.doubt}`)],
      ),
    ),
    warnOfFailure: perform(
      on("hostPool.asked", (_pool, { machine, result }) =>
        "problem" in result ? [warn("MachineFailed", `Asking for ${machine} failed: ${result.problem}`)] : [],
      ),
    ),
    warnOfAbandonment: perform(({ context }) =>
      warn(
        "MachinesAbandoned",
        `${counted(context.machines.length, "machine is", "machines are")} left with the provider`,
      ),
    ),
  },
}).createMachine({
  id: "HostPool",
  context: ({ input }) => input,
  initial: "AwaitingSurvey",
  on: {
    "api.create": { actions: askAnew },
    "api.update": [
      { guard: "changesSpec", actions: ["startAfresh", "applyEdit", ...askAnew] },
      { actions: "applyEdit" },
    ],
    "api.delete": [
      { guard: "hasNoMachine", target: ".Gone" },
      { guard: "abandonsMachines", target: ".Gone", actions: "warnOfAbandonment" },
      { actions: ["markDeleted", ...askAnew] },
    ],
    restored: { target: ".AwaitingSurvey", actions: ["restartDoubts", "showAwaitingSurvey", ...askAnew] },
    resend: [
      { guard: "noGatewayAnswers", target: ".Unattended", actions: ["showUnattended", "askForSurvey"] },
      { actions: "askForSurvey" },
    ],
    "hostPool.asked": { actions: ["warnOfFailure", "noteAnswer"] },
    "hostPool.surveyed": [
      { guard: "isOfEarlierRound" },
      { guard: "answerIsInDoubt", target: ".InDoubt", actions: ["noteSurvey", "warnOfDoubt", "showDoubt"] },
      { guard: "lastMachineHasGone", target: ".Gone" },
      { guard: "isBeingDeleted", target: ".Deleting", actions: followPlan },
      { guard: "machinesFailToCome", target: ".BackingOff", actions: followPlan },
      { guard: "needsMoreThanMaximum", target: ".AtMaximum", actions: followPlan },
      { guard: "machinesAreComing", target: ".Growing", actions: followPlan },
      { guard: "machinesAreLeaving", target: ".Shrinking", actions: followPlan },
      { guard: "wantedMoreLately", target: ".DelayingScaleDown", actions: followPlan },
      { target: ".Steady", actions: followPlan },
    ],
  },
  states: {
    AwaitingSurvey: {},
    Steady: {},
    Growing: {},
    Shrinking: {},
    DelayingScaleDown: {},
    AtMaximum: {},
    BackingOff: {},
    InDoubt: {},
    Unattended: {},
    Deleting: {},
    Gone: { type: "final" },
  },
});
