import { assign, setup } from "xstate";
import { shardAddress } from "../../protocol/addresses.js";
import { failure } from "../../protocol/errors.js";
import type {
  ApiDelete,
  ApiUpdate,
  HostMessage,
  HostSetUse,
  RecordFound,
  Wake,
} from "../../protocol/messages/index.js";
import type { HostData } from "../../protocol/records/index.js";
import type { HostSpec } from "../../protocol/resources/index.js";
import { HOSTS_IN_DOUBT } from "../../protocol/words.js";
import { behaviourOf } from "../behaviour.js";
import { announce, refuse, send, warn, type Effects } from "../effects.js";
import type { Delivered, Env, Got } from "../env.js";
import { afterUpdate, isSame, keepIfSame } from "../metadata.js";
import * as claims from "./claims.js";
import { isAbsent, isLost } from "./directory.js";
import { withNotice } from "./drain.js";
import { announceEdit, edit, problemOfEdit, refuseEdit } from "./edits.js";
import { labelsToAdd, metaAfterHeartbeat } from "./labels.js";
import { followPool, isEmptying } from "./pooled.js";
import * as retirement from "./retirement.js";
import { statusFrom } from "./status.js";

type Event = Delivered<HostMessage | HostSetUse | ApiUpdate<HostSpec> | ApiDelete | RecordFound | Wake>;

const { on, withEnv, perform } = behaviourOf<HostData, Event>();

const CONSEQUENCES = {
  Silent: "The host is silent, so its servers take no allocations",
  Absent: "The host is still silent, so its free servers are replaced elsewhere",
  Lost: "The host has long been silent, so its matches are no longer counted; delete it if it is gone for good",
};

const show = (message: string) => (args: { context: HostData }) => ({ status: { ...args.context.status, message } });

/** The agent enforces these and shows them in its heartbeat, so they are sent until it does. */
function* configureAgent(host: HostData, event: Event): Effects {
  const wanted = { cordoned: host.spec.unschedulable === true, draining: host.spec.drain === true };
  const emptying = isEmptying(host) || undefined;
  const orders = { emptying, drainDeadline: host.spec.drainDeadline, retirement: retirement.numberOf(host) };
  const addedLabels = labelsToAdd(host);
  const shown = event.type === "host.heard" ? event.heartbeat : undefined;
  const lacksLabels = addedLabels && shown?.addedLabels && !isSame(shown.addedLabels, addedLabels);
  const lacksOrders =
    shown?.addedLabels &&
    !isSame(orders, {
      emptying: shown.emptying,
      drainDeadline: shown.drainDeadline,
      retirement: shown.retirement?.number,
    });
  if (shown?.cordoned !== wanted.cordoned || shown.draining !== wanted.draining || lacksLabels || lacksOrders)
    yield { type: "configureHost", host: event.env.self.name, ...wanted, ...orders, addedLabels };
}

function noteHeartbeat(host: HostData, { heartbeat }: Got<"host.heard">): Partial<HostData> {
  return {
    meta: metaAfterHeartbeat(host, heartbeat),
    status: keepIfSame(host.status, statusFrom(heartbeat, host.status)),
    agent: claims.agentOf(heartbeat, host.agent),
    offer: keepIfSame(host.offer, { capacity: heartbeat.capacity, abilities: heartbeat.abilities }),
  };
}

function heedNotice(host: HostData): Partial<HostData> {
  const spec = withNotice(host.spec, host.status.spotNotice);
  return spec === host.spec ? {} : afterUpdate(host, { meta: host.meta, spec });
}

function* warnOfNotice({ status }: HostData, { heartbeat: { spotNotice } }: Got<"host.heard">): Effects {
  if (spotNotice && !isSame(spotNotice, status.spotNotice))
    yield warn(
      "SpotNotice",
      `The cloud will ${spotNotice.action} the machine at ${spotNotice.time}, so it is drained by ${spotNotice.deadline}`,
    );
}

function markDeleted({ meta, spec }: HostData, { now, shardCount }: Env): Partial<HostData> {
  return {
    meta: { ...meta, deletedAt: now },
    shardsToHear: Array.from({ length: shardCount }, (_none, shard) => shard),
    revoking: spec.retire ? {} : undefined,
  };
}

function tellShards({ shardsToHear = [] }: HostData, { self }: Env): Effects {
  return shardsToHear.map((shard) => send(shardAddress(shard), { type: "shard.forgetHost", host: self.name }));
}

function noteForgotten({ shardsToHear }: HostData, { shard }: Got<"host.forgotten">): Partial<HostData> {
  return { shardsToHear: shardsToHear?.filter((other) => other !== shard) };
}

const unlessReplaced = { guard: "isFromReplacedAgent", actions: "dismissAgent" } as const;
const HEAR = ["warnOfNotice", "noteHeartbeat", "heedNotice", "configureAgent"] as const;

export const hostChart = setup({
  types: { context: {} as HostData, events: {} as Event, input: {} as HostData },
  guards: {
    mayTakeName: on("host.claimed", (host, claimed) => claims.judgeClaim(host, claimed) === "admit"),
    isSecondAgent: on("host.claimed", (host, claimed) => claims.judgeClaim(host, claimed) === "refuse"),
    isFromReplacedAgent: on("host.heard", (host, { heartbeat }) => claims.isReplaced(host, heartbeat)),
    isPastAbsentLimit: on("host.unheard", (_host, silence) => isAbsent(silence)),
    isPastLostLimit: on("host.unheard", (_host, silence) => isLost(silence)),
    mostHostsFellSilent: on("host.unheard", ({ status }, { inDoubt }) => inDoubt && status.message !== HOSTS_IN_DOUBT),
    doubtHasEnded: on("host.unheard", ({ status }, { inDoubt }) => !inDoubt && status.message === HOSTS_IN_DOUBT),
    isBadEdit: on("api.update", (host, write) => problemOfEdit(host, write) !== undefined),
    isNewRetirement: on("host.retire", (host, order) => retirement.isMeant(host, order) && !host.spec.retire),
    machineIsGone: on("host.retire", (host, order) => retirement.isMeant(host, order) && order.isGone === true),
    isEmptyAndRetiring: on("host.heard", (host, { heartbeat }) => retirement.isEmpty(host, heartbeat)),
    nothingIsLeft: ({ context }) => context.shardsToHear?.length === 0 && !context.revoking,
  },
  actions: {
    noteHeartbeat: assign(on("host.heard", noteHeartbeat)),
    heedNotice: assign(({ context }) => heedNotice(context)),
    beginRetirement: assign(({ context }) => retirement.begin(context)),
    noteCredential: assign(on("record.found", retirement.noteCredential)),
    admit: assign(on("host.claimed", claims.admit)),
    noteRefusal: assign(on("host.claimed", claims.noteRefusal)),
    noteProblem: assign(
      on("host.unheard", ({ status }, { problem }) => ({
        status: isSame(status.problem, problem) ? status : { ...status, problem },
      })),
    ),
    showSilent: assign(show(CONSEQUENCES.Silent)),
    showInDoubt: assign(show(HOSTS_IN_DOUBT)),
    showAbsent: assign(show(CONSEQUENCES.Absent)),
    showLost: assign(show(CONSEQUENCES.Lost)),
    edit: assign(on("api.update", edit)),
    followPool: assign(on("host.setUse", followPool)),
    markDeleted: assign(withEnv(markDeleted)),
    noteForgotten: assign(on("host.forgotten", noteForgotten)),

    configureAgent: perform(({ context, event }) => configureAgent(context, event)),
    sayAdmitted: perform(on("host.claimed", claims.sayAdmitted)),
    sayRefused: perform(on("host.claimed", claims.sayRefused)),
    dismissAgent: perform(on("host.heard", claims.dismiss)),
    stopAgent: perform(on("host.heard", retirement.dismiss)),
    askForCredential: perform(withEnv(retirement.askForCredential)),
    revokeCredential: perform(withEnv(retirement.revoke)),
    warnOfNotice: perform(on("host.heard", warnOfNotice)),
    announceRetiring: perform(() => announce("Retiring", "The host is no longer needed, and goes once it is empty")),
    announceStopping: perform(() => announce("Stopping", "The host is empty, and its agent is told to stop")),
    tellShards: perform(withEnv(tellShards)),
    refuseWhileRunning: perform(({ event: { env } }) =>
      refuse(
        failure(
          "NotApplicable",
          `host ${env.self.name} still reports: \`stadion retire ${env.self.name}\` drains it, stops its agent and deletes it`,
        ),
      ),
    ),
    refuseEdit: perform(on("api.update", refuseEdit)),
    announceEdit: perform(on("api.update", announceEdit)),
    announceReady: perform(() => announce("HostReady", "The host reports")),
    warnSilent: perform(() => warn("HostSilent", CONSEQUENCES.Silent)),
    warnInDoubt: perform(() => warn("HostSilent", HOSTS_IN_DOUBT)),
    warnAbsent: perform(() => warn("HostAbsent", CONSEQUENCES.Absent)),
    warnLost: perform(() => warn("HostLost", CONSEQUENCES.Lost)),
  },
}).createMachine({
  id: "Host",
  context: ({ input }) => input,
  initial: "Ready",
  on: {
    restored: {},
    "api.update": [
      { guard: "isBadEdit", actions: "refuseEdit" },
      { actions: ["announceEdit", "edit", "configureAgent"] },
    ],
    "host.retire": { guard: "isNewRetirement", actions: ["beginRetirement", "announceRetiring", "configureAgent"] },
    "host.setUse": { actions: ["followPool", "configureAgent"] },
    "host.claimed": [
      { guard: "mayTakeName", actions: ["admit", "sayAdmitted"] },
      { guard: "isSecondAgent", actions: ["sayRefused", "noteRefusal"] },
    ],
  },
  states: {
    Ready: {
      on: {
        "host.heard": [
          unlessReplaced,
          { guard: "isEmptyAndRetiring", target: "Stopping", actions: ["noteHeartbeat", "stopAgent"] },
          { actions: HEAR },
        ],
        "host.unheard": { target: "Unheard", actions: "noteProblem" },
        "api.delete": { actions: "refuseWhileRunning" },
      },
    },
    // Silence only deepens: a supervisor that has just started has not been listening for long.
    Unheard: {
      initial: "Silent",
      on: {
        "host.heard": [unlessReplaced, { target: "Ready", actions: [...HEAR, "announceReady"] }],
        "host.unheard": { actions: "noteProblem" },
        "host.retire": { guard: "machineIsGone", target: "Deleting", actions: "beginRetirement" },
        "api.delete": "Deleting",
      },
      states: {
        Silent: {
          entry: ["showSilent", "warnSilent"],
          on: {
            "host.unheard": [
              { guard: "mostHostsFellSilent", actions: ["showInDoubt", "warnInDoubt"] },
              { guard: "isPastAbsentLimit", target: "Absent" },
              { guard: "doubtHasEnded", actions: "showSilent" },
            ],
          },
        },
        Absent: {
          entry: ["showAbsent", "warnAbsent"],
          on: { "host.unheard": { guard: "isPastLostLimit", target: "Lost" } },
        },
        Lost: { entry: ["showLost", "warnLost"] },
      },
    },
    Stopping: {
      entry: "announceStopping",
      on: {
        "host.heard": [
          unlessReplaced,
          { guard: "isEmptyAndRetiring", actions: "stopAgent" },
          // Its agent has come back with other games, or from another folder.
          { target: "Ready", actions: HEAR },
        ],
        "host.unheard": "Deleting",
        "api.delete": { actions: "refuseWhileRunning" },
      },
    },
    Deleting: {
      entry: ["markDeleted", "tellShards", "askForCredential"],
      always: { guard: "nothingIsLeft", target: "Gone" },
      on: {
        resend: { actions: ["tellShards", "askForCredential"] },
        "host.forgotten": { actions: "noteForgotten" },
        "record.found": { actions: ["noteCredential", "revokeCredential"] },
        "host.claimed": {},
        "host.retire": {},
        "host.setUse": {},
      },
    },
    Gone: { type: "final" },
  },
});
