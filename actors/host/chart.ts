import { assign, setup } from "xstate";
import { shardAddress } from "../../protocol/addresses.js";
import { failure } from "../../protocol/errors.js";
import type {
  ApiDelete,
  ApiUpdate,
  HostHeartbeat,
  HostMessage,
  Liveness,
  Room,
  Wake,
} from "../../protocol/messages/index.js";
import type { HostData } from "../../protocol/records/index.js";
import type { HostResources, HostSpec } from "../../protocol/resources/index.js";
import { HOSTS_IN_DOUBT } from "../../protocol/words.js";
import { given } from "../given.js";
import { afterUpdate, keepIfSame } from "../metadata.js";
import type { Got, InShard } from "../shard-turn.js";

type Event = InShard<HostMessage | ApiUpdate | ApiDelete | Wake>;
type Observed = Got<"host.observed">;

const RESEND_MS = 1000;

function resourcesOf({ ports, cpuMillis, memoryBytes }: Room): HostResources {
  return { ports: Object.values(ports).reduce((sum, count) => sum + count, 0), cpuMillis, memoryBytes };
}

export function statusFrom(heartbeat: HostHeartbeat, before?: HostData["status"]): HostData["status"] {
  const { labels, runtime, servers, heldServers, version } = heartbeat;
  const room = { capacity: resourcesOf(heartbeat.capacity), free: resourcesOf(heartbeat.free) };
  return {
    address: heartbeat.address ?? before?.address ?? "",
    labels,
    runtime,
    ...room,
    servers,
    heldServers,
    version,
  };
}

const CONSEQUENCES: Record<Liveness, string> = {
  Ready: "The host reports",
  Silent: "The host is silent, so its servers take no allocations",
  Absent: "The host is still silent, so its free servers are replaced elsewhere",
  Lost: "The host has long been silent, so its matches are no longer counted; delete it if it is gone for good",
};

function noteSilence({ status }: HostData, { liveness, inDoubt, turn }: Observed): Partial<HostData> {
  const message = inDoubt ? HOSTS_IN_DOUBT : CONSEQUENCES[liveness];
  if (message !== status.message) turn.warn(`Host${liveness}`, message);
  return { status: keepIfSame(status, { ...status, message }) };
}

/** The agent enforces these and shows them in its heartbeat, so they are sent until it does. */
function configureAgent({ spec }: HostData, event: Event): void {
  const wanted = { cordoned: spec.unschedulable === true, draining: spec.drain === true };
  const shown = event.type === "host.observed" ? event.heartbeat : undefined;
  if (shown?.cordoned !== wanted.cordoned || shown.draining !== wanted.draining)
    event.turn.hosts.configure(event.turn.self.name, wanted);
}

function edit(host: HostData, write: Got<"api.update">): Partial<HostData> {
  const after = afterUpdate(host, { meta: write.meta, spec: write.spec as HostSpec });
  const describe = ({ drain, unschedulable }: HostSpec): string =>
    drain ? "Draining" : unschedulable ? "Cordoned" : "Uncordoned";
  if (describe(after.spec) !== describe(host.spec))
    write.turn.event(describe(after.spec), `${describe(after.spec)} by a user`);
  return after;
}

function tellShards({ shardsToHear }: HostData, { turn }: Event): Partial<HostData> {
  const shards = shardsToHear ?? Array.from({ length: turn.shardCount }, (_none, shard) => shard);
  for (const shard of shards) turn.send(shardAddress(shard), { type: "shard.forgetHost", host: turn.self.name });
  return { shardsToHear: shards, resendAt: turn.now + RESEND_MS };
}

const is = (liveness: Liveness): ((args: { event: Event }) => boolean) => {
  return ({ event }) => event.type === "host.observed" && event.liveness === liveness;
};

export const hostChart = setup({
  types: { context: {} as HostData, events: {} as Event, input: {} as HostData },
  guards: {
    isHeard: is("Ready"),
    isSilent: is("Silent"),
    isAbsent: is("Absent"),
    isLost: is("Lost"),
    everyShardHasForgotten: ({ context }) => context.shardsToHear?.length === 0,
  },
  actions: {
    noteHeartbeat: assign(
      given(({ status }: HostData, { heartbeat }: Observed) => ({
        status: heartbeat ? keepIfSame(status, statusFrom(heartbeat, status)) : status,
      })),
    ),
    noteSilence: assign(given(noteSilence)),
    configureAgent: given(configureAgent),
    // A command for a host cannot be undone, and this turn may be a dry run.
    configureAgentNext: ({ event: { turn } }) => turn.sendNext(turn.self, { type: "host.edited" }),
    edit: assign(given(edit)),
    announceReady: ({ event }) => event.turn.event("HostReady", CONSEQUENCES.Ready),
    refuseWhileRunning: ({ event: { turn } }) =>
      turn.refuse(
        failure("NotApplicable", `host ${turn.self.name} still reports: drain it and stop its agent, then delete it`),
      ),
    markDeleted: assign(({ context, event }) => ({ meta: { ...context.meta, deletedAt: event.turn.now } })),
    tellShards: assign(given(tellShards)),
    noteForgotten: assign(
      given(({ shardsToHear }: HostData, { shard }: Got<"host.forgotten">) => ({
        shardsToHear: shardsToHear?.filter((other) => other !== shard),
      })),
    ),
  },
}).createMachine({
  id: "Host",
  context: ({ input }) => input,
  initial: "Ready",
  on: {
    restored: {},
    "api.update": { actions: ["edit", "configureAgentNext"] },
    "host.edited": { actions: "configureAgent" },
  },
  states: {
    Ready: {
      on: {
        "host.observed": [
          { guard: "isHeard", actions: ["noteHeartbeat", "configureAgent"] },
          { target: "Unheard.Silent", actions: "noteSilence" },
        ],
        "api.delete": { actions: "refuseWhileRunning" },
      },
    },
    // Silence only deepens: a supervisor that has just started has not been listening for long.
    Unheard: {
      initial: "Silent",
      on: {
        "host.observed": [
          { guard: "isHeard", target: "Ready", actions: ["noteHeartbeat", "configureAgent", "announceReady"] },
          { guard: "isLost", target: ".Lost", actions: "noteSilence" },
        ],
        "api.delete": "Deleting",
      },
      states: {
        Silent: {
          on: {
            "host.observed": [
              { guard: "isSilent", actions: "noteSilence" },
              { guard: "isAbsent", target: "Absent", actions: "noteSilence" },
            ],
          },
        },
        Absent: {},
        Lost: {},
      },
    },
    Deleting: {
      entry: ["markDeleted", "tellShards"],
      always: { guard: "everyShardHasForgotten", target: "Gone" },
      on: { deadline: { actions: "tellShards" }, "host.forgotten": { actions: "noteForgotten" } },
    },
    Gone: { type: "final" },
  },
});
