/**
 * Bugs that are put into the product on purpose, to show that the simulation finds them and names the right promise.
 *
 * Each works at a supervisor's ports or settings, on messages and stored batches. Those formats outlive any change to
 * the code behind them, and the product needs no switch.
 */
import { decode, encode } from "../../protocol/codec.js";
import { MESSAGE_VERSION } from "../../protocol/messages/index.js";
import { CLOSED_LABEL } from "../../protocol/resources/index.js";
import { subjects } from "../../protocol/subjects.js";
import { watch } from "./checks/watch.js";
import { LOST_MS } from "./fleets.js";
import { SECOND_AGENTS_ADDRESS } from "./mishaps.js";
import { hearing, readingSlowly, saying, storing, type DeliberateFault } from "./tampering.js";

/** The selectors of a request for one fleet, whether it comes from a matchmaker, a gateway or a search. */
function selectorsIn(body: any): any[] {
  return (body.message?.type === "pool.allocate" ? body.message.request.spec.selectors : body.selectors) ?? [];
}

function reportsIn(body: any): any[] {
  return body.reports ?? [];
}

export const DELIBERATE_FAULTS: Record<string, DeliberateFault> = {
  "a Ready request is given an Allocated server": {
    breaks: "one-owner",
    make: () =>
      hearing((body) => {
        const selectors = selectorsIn(body);
        if (selectors.length === 1) selectors.unshift({ ...selectors[0], gameServerState: "Allocated" });
      }),
  },
  "a join passes a counter's capacity": {
    breaks: "one-owner",
    firstSeed: 4,
    make: () =>
      hearing((body) => {
        for (const selector of selectorsIn(body))
          if (selector.gameServerState === "Allocated") delete selector.counters;
      }),
  },
  "a host never hears of its labels": {
    breaks: "always-converges",
    make: () =>
      saying((body) => {
        for (const command of body.commands ?? []) delete command.addedLabels;
      }),
  },
  "a host is silent after three seconds": {
    breaks: "far-hosts-stay",
    make: () => ({ settings: { silence: { silentMs: 3000, absentMs: 30_000, lostMs: LOST_MS } } }),
  },
  "a spot notice is not heard": {
    breaks: "notice-is-a-drain",
    make: () => hearing((body) => void delete body.spotNotice),
  },
  "a retiring host counts as empty at once": {
    breaks: "retired-is-gone",
    firstSeed: 3,
    make: () => hearing((body) => void (body.retirement && (body.retirement.waitsFor = "nothing"))),
  },
  "a retired host's credential stays": {
    breaks: "retired-is-gone",
    make: () => storing((changes) => changes.filter(({ kind, data }) => kind !== "Credential" || data)),
  },
  "closing a match has no effect": {
    breaks: "closed-is-full",
    firstSeed: 2,
    make: () => hearing((body) => void delete (body.message?.request?.spec ?? body).metadata?.labels?.[CLOSED_LABEL]),
  },
  "every Reserved server is ended": {
    breaks: "match-is-safe",
    make: () => ({
      prepare: (world) =>
        watch(world, "GameServer", (server) => {
          if (server?.state !== "Reserved") return;
          void world.send(server, { type: "api.delete", writeId: world.newUid(), uid: server.data.meta.uid });
        }),
    }),
  },
  "Ready() frees a match that the game has not heard of": {
    breaks: "match-is-safe",
    firstSeed: 5,
    make: () =>
      hearing((body) => {
        for (const { sdk } of reportsIn(body).flatMap(({ steps = [] }) => steps))
          if (sdk.call === "ready") sdk.allocations += 1000;
      }),
  },
  "a match is ended as empty after a join that its keeper has not heard of": {
    breaks: "match-is-safe",
    firstSeed: 5,
    make: () =>
      hearing((body) => {
        for (const { sdk } of reportsIn(body).flatMap(({ steps = [] }) => steps))
          if (sdk.call === "endEmpty") sdk.allocations += 1000;
      }),
  },
  "a grant is answered and not stored": {
    breaks: "acked-is-kept",
    make: () => storing((changes) => changes.filter((change) => !change.data || change.state !== "Allocated")),
  },
  "the journal has no fence": {
    breaks: "acked-is-kept",
    make: () => ({
      prepare: ({ journal }) => (journal.ignoresFence = true),
      wrapPorts: (ports) => ({
        ...ports,
        journal: {
          ...ports.journal,
          append(...batch) {
            // A late copy of each batch, which the fence would refuse.
            ports.clock.after(2000, () => void ports.journal.append(...batch));
            return ports.journal.append(...batch);
          },
        },
      }),
    }),
  },
  "a load forgets the annotations that were written": {
    breaks: "acked-is-kept",
    make: () => ({
      wrapPorts: (ports) => ({
        ...ports,
        journal: {
          ...ports.journal,
          read: (shard, range, each) =>
            ports.journal.read(shard, range, (batch) => {
              for (const change of batch.rows) if (change.kind === "Fleet") delete change.data?.meta.annotations;
              each(batch);
            }),
        },
      }),
    }),
  },
  'a granted retry is told "no server"': {
    breaks: "retry-is-safe",
    make() {
      const answered = new Set<string>();
      return saying((body) => {
        if (body.state !== "Allocated") return;
        const { guest } = body.metadata.labels;
        if (answered.has(guest)) Object.assign(body, { state: "UnAllocated", reason: "no server is Ready" });
        answered.add(guest);
      });
    },
  },
  "answers are remembered for one minute in place of ten": {
    breaks: "retry-is-safe",
    make: () => ({ settings: { rememberMs: 60_000 } }),
  },
  "stored times stay as they were when the clock is set": {
    breaks: "retry-is-safe",
    firstSeed: 4,
    make: () => ({
      wrapPorts: (ports) => ({
        ...ports,
        journal: {
          ...ports.journal,
          read: (shard, range, each) => ports.journal.read(shard, range, (batch) => each({ ...batch, clockShift: 0 })),
        },
      }),
    }),
  },
  "a pool never hears that the fleet's size has changed": {
    breaks: "always-converges",
    make() {
      const sizes = new Map<string, number>();
      return hearing(({ message }) => {
        if (message?.type !== "pool.plan") return;
        if (!sizes.has(message.fleetUid)) sizes.set(message.fleetUid, message.sizing.replicas);
        message.sizing.replicas = sizes.get(message.fleetUid);
      });
    },
  },
  "stale writes never conflict": {
    breaks: "no-false-conflict",
    make: () =>
      hearing(({ message }) => {
        if (message?.type === "api.update") message.version = Number.MAX_SAFE_INTEGER;
      }),
  },
  "a conditional delete overlooks an allocation": {
    breaks: "no-false-conflict",
    make: () =>
      hearing(({ to, message }, world) => {
        const server = message?.type === "api.delete" && world.get(to.kind, to.name);
        if (server && message.version >= server.edited) delete message.version;
      }),
  },
  "a change of status makes a write conflict": {
    breaks: "no-false-conflict",
    make: () =>
      hearing(({ to, message }, world) => {
        if (message?.type === "api.update" && world.get(to.kind, to.name)?.version !== message.version)
          message.version = 1;
      }),
  },
  "a server is forgotten without a word to its host": {
    breaks: "no-leak",
    make: () => ({
      prepare(world) {
        world.network.intercept = ({ subject, data }) => {
          const host = [...world.hosts.keys()].find((name) => subject === subjects.toHost(name, "commands"));
          const { shard, session, commands = [] } = host ? (decode(data) as any) : {};
          const stops = commands.filter(({ type }: any) => type === "stop");
          if (stops.length === 0) return false;
          const reports = stops.map(({ server }: any) => ({ server, attempt: 0, phase: "ended" }));
          const report = encode({ v: MESSAGE_VERSION, session, reports });
          world.network
            .busOf(world.hosts.get(host!)!.process)
            .publish(subjects.fromHost(host!, `reports.${shard}`), report);
          return true;
        };
      },
    }),
  },
  "a second agent is heard without being admitted": {
    breaks: "match-is-safe",
    make: () =>
      hearing(({ claim, address }) => {
        if (claim && address === SECOND_AGENTS_ADDRESS) claim.term = Number.MAX_SAFE_INTEGER;
      }),
  },
  "a restore takes no counts from the hosts": {
    breaks: "acked-is-kept",
    make: () =>
      hearing((body) => {
        for (const report of reportsIn(body)) delete report.lastSeen;
      }),
  },
  "an invalid entry drops its whole report": {
    breaks: "says-why",
    make: () =>
      hearing((body) => (reportsIn(body).some(({ ports }) => typeof ports === "string") ? "drop" : undefined)),
  },
  "operators wait in line with matchmakers": {
    breaks: "strain-is-contained",
    make: () => readingSlowly((subject) => /\.(allocate|actor)\./.test(subject)),
  },
  "a report of a crash is overtaken by a later request": {
    breaks: "strain-is-contained",
    make: () => readingSlowly((subject) => subject.includes(".reports.")),
  },
  "a write is stored without its audit entry": {
    breaks: "changes-are-audited",
    make: () => storing((changes) => changes.filter(({ kind }) => kind !== "PendingAudit")),
  },
  "an analysis passes on its first match": {
    breaks: "judged-on-matches",
    firstSeed: 3,
    make: () =>
      hearing(({ message }) => {
        for (const { provider } of message?.spec?.spec?.metrics ?? [])
          if (provider.matches) provider.matches = { minMatches: 1, maxIncrease: 0.99 };
      }),
  },
  "a record that the history did not take is given up": {
    breaks: "match-is-recorded",
    make: () => ({
      wrapPorts: (ports) => ({
        ...ports,
        history: {
          ...ports.history,
          async append(log, shard, chunk, after) {
            const result = await ports.history.append(log, shard, chunk, after);
            return log === "matches" && result.outcome === "unknown" ? { outcome: "stored", sequence: after } : result;
          },
        },
      }),
    }),
  },
  "a record that is sent again is stored again": {
    breaks: "match-is-recorded",
    make: () => ({ prepare: ({ history }) => (history.forgetsLast = true) }),
  },
  "a crash is recorded as Finished": {
    breaks: "match-is-recorded",
    firstSeed: 2,
    make: () =>
      hearing((body) => {
        for (const report of reportsIn(body))
          if (report.fault?.code === "Crashed") Object.assign(report, { fault: undefined, exit: { code: 0 } });
      }),
  },
  "end ends whichever match its server holds": {
    breaks: "match-is-safe",
    firstSeed: 3,
    make: () =>
      hearing(({ to, message }, world) => {
        if (message?.type === "match.end") message.matchId = world.get("GameServer", to.name)?.data.match?.id ?? 0;
      }),
  },
  "a drain does not wait for its deadline": {
    breaks: "match-is-safe",
    firstSeed: 3,
    make: () =>
      hearing(({ message }, world) => {
        if (message?.spec?.drainDeadline) message.spec.drainDeadline = new Date(world.clock.now()).toISOString();
      }),
  },
  "a refusal has no reason": {
    breaks: "says-why",
    make: () =>
      saying((body) => {
        if (body.state === "UnAllocated") delete body.reason;
      }),
  },
  "a server ends for no reason": {
    breaks: "says-why",
    make: () =>
      storing((changes) =>
        changes.map((change) =>
          change.kind === "GameServer" && change.data
            ? { ...change, data: { ...change.data, reason: undefined } }
            : change,
        ),
      ),
  },
};
