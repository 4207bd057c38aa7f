import { assign, setup } from "xstate";
import { shardAddress } from "../../protocol/addresses.js";
import { failure, type Failure } from "../../protocol/errors.js";
import type { ApiDelete, ApiUpdate, HostHeartbeat, HostMessage, Room, Wake } from "../../protocol/messages/index.js";
import { KEEPER_SILENT } from "../../protocol/messages/host-reports.js";
import type { HostData } from "../../protocol/records/index.js";
import type { HostResources, HostSpec } from "../../protocol/resources/index.js";
import { HOSTS_IN_DOUBT } from "../../protocol/words.js";
import { behaviourOf } from "../behaviour.js";
import { announce, refuse, send, warn, type Effects } from "../effects.js";
import type { Delivered, Env, Got } from "../env.js";
import { afterUpdate, isSame, keepIfSame } from "../metadata.js";
import * as claims from "./claims.js";
import { isAbsent, isLost } from "./directory.js";
import { deadlineProblem, withoutSpentDeadline } from "./drain.js";
import { labelsProblem, labelsToAdd, metaAfterHeartbeat, withAgentLabels } from "./labels.js";

type Event = Delivered<HostMessage | ApiUpdate<HostSpec> | ApiDelete | Wake>;

const { on, withEnv, perform } = behaviourOf<HostData, Event>();

function resourcesOf({ ports, cpuMillis, memoryBytes }: Room): HostResources {
  return { ports: Object.values(ports).reduce((sum, count) => sum + count, 0), cpuMillis, memoryBytes };
}

export function statusFrom(heartbeat: HostHeartbeat, before?: HostData["status"]): HostData["status"] {
  const { labels, runtime, servers, heldServers, version, problem, ping, unread } = heartbeat;
  const room = { capacity: resourcesOf(heartbeat.capacity), free: resourcesOf(heartbeat.free) };
  return {
    address: heartbeat.address ?? before?.address ?? "",
    labels,
    runtime,
    ...room,
    servers,
    heldServers,
    version,
    // A keeper that is late for a moment is not worth a write. If that lasts, the host becomes Silent.
    ...(problem && problem.code !== KEEPER_SILENT && { problem }),
    ...(ping && { ping }),
    ...(unread && { unread }),
    ...(!heartbeat.addedLabels && { takesNoLabels: true }),
  };
}

const CONSEQUENCES = {
  Silent: "The host is silent, so its servers take no allocations",
  Absent: "The host is still silent, so its free servers are replaced elsewhere",
  Lost: "The host has long been silent, so its matches are no longer counted; delete it if it is gone for good",
};

const show = (message: string) => (args: { context: HostData }) => ({ status: { ...args.context.status, message } });

/** The agent enforces these and shows them in its heartbeat, so they are sent until it does. */
function* configureAgent(host: HostData, event: Event): Effects {
  const wanted = { cordoned: host.spec.unschedulable === true, draining: host.spec.drain === true };
  const { drainDeadline } = host.spec;
  const addedLabels = labelsToAdd(host);
  const shown = event.type === "host.heard" ? event.heartbeat : undefined;
  const lacksLabels = addedLabels && shown?.addedLabels && !isSame(shown.addedLabels, addedLabels);
  const lacksDeadline = shown?.addedLabels && shown.drainDeadline !== drainDeadline;
  if (shown?.cordoned !== wanted.cordoned || shown.draining !== wanted.draining || lacksLabels || lacksDeadline)
    yield { type: "configureHost", host: event.env.self.name, ...wanted, drainDeadline, addedLabels };
}

function problemOfEdit(host: HostData, { meta, spec }: ApiUpdate<HostSpec>): Failure | undefined {
  return labelsProblem(host, meta.labels) ?? deadlineProblem(host, spec);
}

function edit(host: HostData, { meta, spec }: ApiUpdate<HostSpec>): Partial<HostData> {
  return afterUpdate(host, { spec: withoutSpentDeadline(spec), meta: withAgentLabels(host, meta) });
}

function* refuseEdit(host: HostData, write: ApiUpdate<HostSpec>): Effects {
  const problem = problemOfEdit(host, write);
  if (problem) yield refuse(problem);
}

function* announceEdit({ spec }: HostData, write: { spec: HostSpec }): Effects {
  const describe = ({ drain, unschedulable }: HostSpec): string =>
    drain ? "Draining" : unschedulable ? "Cordoned" : "Uncordoned";
  const after = describe(write.spec);
  if (after !== describe(spec)) yield announce(after, `${after} by a user`);
  const { drainDeadline } = withoutSpentDeadline(write.spec);
  if (drainDeadline && drainDeadline !== spec.drainDeadline)
    yield announce("DrainDeadline", `The matches that still run at ${drainDeadline} will be ended`);
}

function markDeleted({ meta }: HostData, { now, shardCount }: Env): Partial<HostData> {
  return {
    meta: { ...meta, deletedAt: now },
    shardsToHear: Array.from({ length: shardCount }, (_none, shard) => shard),
  };
}

function tellShards({ shardsToHear = [] }: HostData, { self }: Env): Effects {
  return shardsToHear.map((shard) => send(shardAddress(shard), { type: "shard.forgetHost", host: self.name }));
}

function noteForgotten({ shardsToHear }: HostData, { shard }: Got<"host.forgotten">): Partial<HostData> {
  return { shardsToHear: shardsToHear?.filter((other) => other !== shard) };
}

const unlessReplaced = { guard: "isFromReplacedAgent", actions: "dismissAgent" } as const;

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
    everyShardHasForgotten: ({ context }) => context.shardsToHear?.length === 0,
  },
  actions: {
    noteHeartbeat: assign(
      on("host.heard", (host, { heartbeat }) => ({
        meta: metaAfterHeartbeat(host, heartbeat),
        status: keepIfSame(host.status, statusFrom(heartbeat, host.status)),
        agent: claims.agentOf(heartbeat, host.agent),
      })),
    ),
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
    markDeleted: assign(withEnv(markDeleted)),
    noteForgotten: assign(on("host.forgotten", noteForgotten)),

    configureAgent: perform(({ context, event }) => configureAgent(context, event)),
    sayAdmitted: perform(on("host.claimed", claims.sayAdmitted)),
    sayRefused: perform(on("host.claimed", claims.sayRefused)),
    dismissAgent: perform(on("host.heard", claims.dismiss)),
    tellShards: perform(withEnv(tellShards)),
    refuseWhileRunning: perform(({ event: { env } }) =>
      refuse(
        failure("NotApplicable", `host ${env.self.name} still reports: drain it and stop its agent, then delete it`),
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
    "host.claimed": [
      { guard: "mayTakeName", actions: ["admit", "sayAdmitted"] },
      { guard: "isSecondAgent", actions: ["sayRefused", "noteRefusal"] },
    ],
  },
  states: {
    Ready: {
      on: {
        "host.heard": [unlessReplaced, { actions: ["noteHeartbeat", "configureAgent"] }],
        "host.unheard": { target: "Unheard", actions: "noteProblem" },
        "api.delete": { actions: "refuseWhileRunning" },
      },
    },
    // Silence only deepens: a supervisor that has just started has not been listening for long.
    Unheard: {
      initial: "Silent",
      on: {
        "host.heard": [
          unlessReplaced,
          { target: "Ready", actions: ["noteHeartbeat", "configureAgent", "announceReady"] },
        ],
        "host.unheard": { actions: "noteProblem" },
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
    Deleting: {
      entry: ["markDeleted", "tellShards"],
      always: { guard: "everyShardHasForgotten", target: "Gone" },
      on: { resend: { actions: "tellShards" }, "host.forgotten": { actions: "noteForgotten" }, "host.claimed": {} },
    },
    Gone: { type: "final" },
  },
});
