import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decode, encode } from "../../../../protocol/codec.js";
import {
  HOST_BATCH_BYTES_MAX,
  type CommandBatch,
  type HostCommand,
  type ServerView,
} from "../../../../protocol/messages/host-link.js";
import {
  hostHeartbeatSchema,
  reportBatchSchema,
  type HostHeartbeat,
  type ReportBatch,
} from "../../../../protocol/messages/host-reports.js";
import { defaultGameServerSpec } from "../../../../protocol/resources/index.js";
import {
  SimulatedRuntime,
  startAgentCore,
  type AgentCore,
  type AgentCoreOptions,
  type SimulatedOptions,
} from "../../../../services/host/agent/index.js";
import type { Bus } from "../../../../services/lib/bus/index.js";
import { blankView, specWith } from "../../../support/lone-host.js";
import { VirtualClock } from "../../../support/world/clock.js";

const ref = (uid: string) => ({ namespace: "default", name: uid, pool: "", uid });
const SHOWN = { heard: "running", lastStep: 1, state: "Ready", revision: 2 } as const;

function start(
  uid: string,
  { ports = undefined as object[] | undefined, container = {}, attempt = 1, view = {} } = {},
): HostCommand {
  const spec = defaultGameServerSpec(specWith(container, {}, ports && { ports }));
  return { type: "start", server: ref(uid), attempt, spec, view: blankView(view) };
}
const update = (uid: string, view: Partial<ServerView>): HostCommand => ({
  type: "update",
  server: ref(uid),
  view: blankView(view),
});
const stop = (uid: string): HostCommand => ({
  type: "stop",
  server: ref(uid),
  view: blankView({ state: "Shutdown", revision: 9 }),
});

function createHost(options: Partial<AgentCoreOptions> = {}, simulated?: SimulatedOptions) {
  const clock = new VirtualClock();
  const runtime = new SimulatedRuntime(clock, simulated);
  let [session, sequence, largest] = [0, 0, 0];
  let batches: ReportBatch[] = [];
  let heartbeat: HostHeartbeat;
  let deliver: Parameters<Bus["subscribe"]>[1];
  let core: AgentCore | undefined;
  const bus: Bus = {
    publish(subject, data) {
      largest = Math.max(largest, data.length);
      if (subject.endsWith("heartbeat")) heartbeat = hostHeartbeatSchema.parse(decode(data));
      else batches.push(reportBatchSchema.parse(decode(data)));
    },
    subscribe(subject, handle) {
      if (subject.endsWith("commands")) deliver = handle;
      return () => {};
    },
  };
  function restart() {
    core?.stop();
    core = startAgentCore({
      bus,
      clock,
      runtime,
      name: "a",
      session: ++session,
      portRanges: { default: [7000, 7002] },
      ...options,
    });
  }
  /** What the agent says within that time. */
  async function listen(milliseconds = 100) {
    await clock.run(milliseconds);
    const heard = batches;
    batches = [];
    return {
      batches: heard,
      reports: heard.flatMap(({ reports = [] }) => reports),
      acknowledged: heard.flatMap(({ acknowledged = [] }) => acknowledged),
    };
  }
  function send(commands: HostCommand[], header: Partial<CommandBatch> = {}) {
    const batch = { v: 1, shard: 0, session, era: 1, sequence: ++sequence, id: sequence, commands, ...header };
    deliver({ subject: "", data: encode(batch) });
    return listen();
  }
  restart();
  return { runtime, restart, listen, send, heartbeat: () => heartbeat, largest: () => largest };
}

describe("the order of commands", () => {
  test("a start that arrives after its server's end starts nothing", async () => {
    const host = createHost();
    await host.send([start("a")], { sequence: 5 });
    await host.send([stop("a"), { type: "forget", uid: "a" }], { sequence: 7 });
    expect((await host.send([start("a")], { sequence: 5 })).batches).toEqual([]);
    host.restart();
    expect((await host.send([start("a")], { sequence: 5, session: 1 })).batches).toEqual([]);
    expect(host.runtime.running()).toEqual([]);
  });

  test("a restored journal counts from a lower sequence, and its views replace later ones", async () => {
    const host = createHost();
    await host.send([start("a"), update("a", { ...SHOWN, revision: 50 })], { sequence: 100 });
    expect((await host.send([update("a", SHOWN)], { era: 2, sequence: 1, id: 7 })).acknowledged).toEqual([7]);
    expect(host.runtime.find("a")?.view.revision).toBe(2);
    expect((await host.send([stop("a")], { era: 1, sequence: 101 })).batches).toEqual([]);
  });

  test("a refusal stands until a higher attempt, even when there is room again", async () => {
    const host = createHost({ portRanges: { default: [7000, 7000] } });
    const { reports } = await host.send([start("a"), start("b")]);
    expect(reports[1]).toMatchObject({ phase: "refused", fault: { message: expect.stringMatching(/^no free port/) } });
    await host.send([stop("a"), { type: "forget", uid: "a" }]);
    expect((await host.send([start("b")])).reports).toMatchObject([{ phase: "refused", attempt: 1 }]);
    expect((await host.send([start("b", { attempt: 2 })])).reports).toMatchObject([{ phase: "running", attempt: 2 }]);
  });

  test("a refusal that quotes a very long name is cut, so that the reports beside it can be read", async () => {
    const ports = [{ name: "default", containerPort: 7654, range: "r".repeat(5000) }];
    const { reports } = await createHost().send([start("a", { ports }), start("b")]);
    expect(reports).toMatchObject([{ phase: "refused" }, { phase: "running" }]);
  });

  test("a running server is never forgotten, and an unknown one is reported missing", async () => {
    const host = createHost();
    await host.send([start("a")]);
    const { reports } = await host.send([{ type: "forget", uid: "a" }, update("b", SHOWN)]);
    expect(reports).toMatchObject([
      { server: ref("b"), phase: "ended", attempt: 0, fault: { code: "ProcessMissing" } },
    ]);
    expect(host.runtime.running()).toHaveLength(1);
  });
});

describe("reports", () => {
  test("are sent again until the view shows them, and an allocation is only acknowledged", async () => {
    const host = createHost();
    await host.send([start("a")]);
    expect((await host.listen(10_000)).reports.length).toBeGreaterThan(1);
    await host.send([update("a", SHOWN)]);
    const { batches } = await host.send([update("a", { ...SHOWN, state: "Allocated", allocations: 1, revision: 3 })], {
      id: 9,
    });
    expect(batches).toEqual([{ v: 1, session: 1, era: 1, acknowledged: [9] }]);
    expect((await host.listen(60_000)).batches).toEqual([]);
    expect(host.heartbeat()).toMatchObject({ servers: 1, heldServers: 1, shards: [0] });

    host.runtime.call("a", { call: "ready" });
    host.restart();
    expect((await host.listen()).reports[0]?.steps).toEqual([{ number: 2, sdk: { call: "ready", allocations: 1 } }]);
  });

  test("an inventory comes in pages that fit, and an orphan is described until it has a record", async () => {
    const host = createHost();
    const uids = Array.from({ length: 1200 }, (_, index) => `${index}`.padEnd(250, "x"));
    await host.send(
      uids.flatMap((uid) => [start(uid, { ports: [] }), update(uid, { ...SHOWN, labels: { map: "dust" } })]),
    );
    const pages = (await host.send([{ type: "sync", id: 4 }])).batches.filter(({ inventory }) => inventory);
    expect(pages.map(({ inventory }) => inventory)).toEqual(
      pages.map((_, page) => ({ id: 4, page, pages: pages.length })),
    );
    expect(pages.flatMap(({ reports }) => reports!.map(({ server }) => server.uid))).toEqual(uids);
    expect(host.largest()).toBeLessThan(HOST_BATCH_BYTES_MAX + 100);

    await host.send([{ type: "describe", uid: uids[0]! }]);
    expect((await host.listen(2000)).batches[0]?.orphans).toMatchObject([
      { labels: { map: "dust" }, spec: { container: "game" } },
    ]);
    await host.send([update(uids[0]!, SHOWN)]);
    expect((await host.listen(60_000)).batches).toEqual([]);
  });
});

describe("room", () => {
  test("requests are counted against the capacity, and a cordon outlives the agent", async () => {
    const host = createHost({ capacity: { cpuMillis: 1000, memoryBytes: 2 ** 30 } });
    const asking = (requests: object) => ({ container: { resources: { requests } } });
    const { reports } = await host.send([
      start("a", asking({ cpu: 0.6 })),
      start("b", asking({ cpu: 0.6 })),
      start("c", asking({ memory: "2Gi" })),
    ]);
    expect(reports.map(({ fault }) => fault?.code)).toEqual([undefined, "NotEnoughCpu", "NotEnoughMemory"]);
    await host.send([{ type: "configure", cordoned: true, draining: false }]);
    host.restart();
    expect(host.heartbeat()).toMatchObject({ cordoned: true, free: { cpuMillis: 400 } });
    expect((await host.send([start("d")])).reports.at(-1)?.fault?.code).toBe("HostCordoned");
  });

  test("only a few games start at a time, and one that never comes up holds nobody back for long", async () => {
    const host = createHost({ startingMax: 2 }, { behaviours: { game: { readyMs: Infinity } } });
    await host.send(["a", "b", "c", "d", "e"].map((uid) => start(uid, { ports: [] })));
    expect(host.runtime.running()).toHaveLength(2);
    host.runtime.call("a", { call: "ready" });
    expect(host.runtime.running()).toHaveLength(3);
    await host.listen(10_000);
    expect(host.runtime.running()).toHaveLength(5);
  });

  test("after any starts, stops and restarts no two servers share a port, and none is lost", async () => {
    const protocol = fc.constantFrom("UDP", "TCP", "TCPUDP");
    const port = fc.oneof(
      fc.record({
        protocol,
        portPolicy: fc.constantFrom("Dynamic", "Passthrough"),
        range: fc.constantFrom("default", "extra", "none"),
      }),
      fc.record({ protocol, portPolicy: fc.constant("Static"), hostPort: fc.integer({ min: 7003, max: 7008 }) }),
      fc.constant({ portPolicy: "None", containerPort: 7001 }),
    );
    const action = fc.oneof(fc.array(port, { maxLength: 3 }), fc.nat(20), fc.constant("restart" as const));
    await fc.assert(
      fc.asyncProperty(fc.array(action, { maxLength: 25, size: "max" }), async (actions) => {
        const host = createHost({ portRanges: { default: [7000, 7005], extra: [7004, 7007] } });
        for (const [index, step] of actions.entries()) {
          if (step === "restart") host.restart();
          else if (typeof step === "number") await host.send([stop(`s${step}`)]);
          else await host.send([start(`s${index}`, { ports: step.map((each, at) => ({ ...each, name: `p${at}` })) })]);

          const bound = host.runtime.running().flatMap(({ placement: { spec, ports } }) =>
            spec.ports.flatMap(({ portPolicy, protocol, name }, at) => {
              const twin = ports.find((other) => other.name === name.replace("-udp", "-tcp"));
              expect(ports[at]!.port).toBe(twin!.port);
              return portPolicy === "None" ? [] : [{ port: ports[at]!.port, protocol }];
            }),
          );
          expect(new Set(bound.map(({ port, protocol }) => port + protocol)).size).toBe(bound.length);
          const usedOfDefault = new Set(bound.map(({ port }) => port).filter((number) => number <= 7005));
          expect(host.heartbeat().free.ports.default).toBe(6 - usedOfDefault.size);
        }
      }),
      { seed: 1, numRuns: 100 },
    );
  });
});
