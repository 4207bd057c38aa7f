/** Whatever becomes of a host's name, its agent or its reports, each process has one record. */
import { describe, expect, test } from "vitest";
import { decode, encode } from "../../protocol/codec.js";
import { firstCause } from "../simulation/checks/waits.js";
import { fleet, World, type WorldHost, type WorldOptions } from "../support/world.js";
import { spoilReport } from "../support/world/reports.js";

const spread = { spec: { scheduling: "Distributed" } };
const ELSEWHERE = { address: "127.0.0.2" };
const namesIn = (world: World, filter = {}) =>
  world
    .servers(filter)
    .map(({ name }) => name)
    .sort();
const gamesOn = ({ runtime }: WorldHost) =>
  runtime
    .running()
    .map(({ placement }) => placement.server.name)
    .sort();

async function withMatch(options?: WorldOptions) {
  const world = await World.start(options);
  await world.apply(fleet("arena", 4, { server: { counters: { seats: { capacity: 8 } } } }));
  await world.untilCensus({ Ready: 4 });
  const counters = { seats: { action: "Increment", amount: 5 } };
  const match: string = (await world.allocate("arena", { counters })).gameServerName;
  await world.advance(2000);
  return { world, match, host: world.hosts.get("host-0")! };
}

async function deleteHost(world: World): Promise<void> {
  await world.until(() => world.get("Host", "host-0")!.state !== "Ready", "the host's silence");
  await world.delete("Host", "host-0");
  await world.until(() => !world.get("Host", "host-0"), "the host to go");
}

describe("a second agent with a host's name", () => {
  test.each([
    ["its credential", false],
    ["its whole folder", true],
  ])("and a copy of %s is refused, and disturbs nothing", async (_name, hasFolder) => {
    const { world, host } = await withMatch({ supervisors: 3 });
    const before = namesIn(world);
    const machine = world.newMachine();
    if (hasFolder) machine.content = host.machine.content;
    const second = world.startAgent("host-0", ELSEWHERE, { machine });
    expect(await world.until(() => second.machine.refusal, "the refusal")).toMatch(
      /at 127.0.0.1, which is run.*--join/,
    );
    await world.advance(10_000);
    expect([namesIn(world), gamesOn(host), gamesOn(second)]).toEqual([before, before, []]);
    expect(firstCause(world, world.get("Host", "host-0")!)).toMatchObject({
      code: "SecondAgent",
      message: expect.stringContaining("127.0.0.2"),
    });
  });

  test("is refused while the first is away with its games, and admitted once the host is deleted", async () => {
    const { world, match, host } = await withMatch();
    world.killAgent("host-0");
    await world.restartControlPlane();
    await world.advance(60_000);
    const refused = world.startAgent("host-0", ELSEWHERE);
    expect(await world.until(() => refused.machine.refusal, "the refusal")).toContain("4 servers may still be running");
    expect(world.get("GameServer", match)!.state).toBe("Allocated");

    await deleteHost(world);
    const second = world.startAgent("host-0", ELSEWHERE, refused);
    await world.untilCensus({ Ready: 4 });
    world.startHost("host-0");
    await world.until(() => host.machine.refusal, "the first to be refused");
    expect(gamesOn(second)).toEqual(namesIn(world));
  });

  test.each([{}, ELSEWHERE])("is not what a machine is taken for after a reboot, with %j", async (options) => {
    const { world, host } = await withMatch();
    world.killAgent("host-0");
    host.runtime.reboot();
    host.machine.reboot();
    world.startHost("host-0", options);
    await world.untilCensus({ Ready: 4 });
    expect([host.machine.refusal, gamesOn(host)]).toEqual([undefined, namesIn(world)]);
  });
});

test("a deleted host's servers come back as it last saw them", async () => {
  const { world, match, host } = await withMatch();
  const [reserved] = world.servers({ state: "Ready" });
  host.runtime.call(reserved!.data.meta.uid, { call: "reserve", seconds: 120 });
  await world.advance(2000);
  const states = () => Object.fromEntries(world.servers().map(({ name, state, data }) => [name, [state, data.set]]));
  const before = states();
  host.process.isCutOff = true;
  await deleteHost(world);
  host.process.isCutOff = false;
  await world.advance(20_000);
  expect(states()).toEqual(before);
  expect(world.get("GameServer", match)!.data.counters).toMatchObject({ seats: { count: 5 } });
  await world.untilCensus({ Allocated: 1, Ready: 3 });
  expect((await world.allocate("arena")).state).toBe("Allocated");
});

test("a folder that is started under another name takes its records along", async () => {
  const { world, match, host } = await withMatch();
  world.killAgent("host-0");
  const renamed = world.startAgent("host-1", {}, host);
  await world.until(() => world.get("GameServer", match)!.data.host === "host-1", "the match to move");
  await deleteHost(world);
  await world.untilCensus({ Allocated: 1, Ready: 3 });
  expect([namesIn(world, { host: "host-1" }), namesIn(world, { state: "Allocated" })]).toEqual([
    gamesOn(renamed),
    [match],
  ]);
});

test("after a doubt about the network, silence counts from its end", async () => {
  const world = await World.start({ hosts: 5 });
  await world.apply(fleet("arena", 10, spread));
  await world.untilCensus({ Ready: 10 });
  const before = namesIn(world);
  const processes = [...world.hosts.values()].map(({ process }) => process);
  for (const process of processes) process.isCutOff = true;
  await world.advance(60_000);
  for (const process of processes.slice(0, 3)) process.isCutOff = false;
  await world.advance(2500);
  processes[3]!.isCutOff = false;
  await world.advance(24_000);
  expect([namesIn(world, { state: "Ready" }), world.get("Host", "host-4")!.state]).toEqual([before, "Silent"]);
  await world.advance(8000);
  expect(world.get("Host", "host-4")!.state).toBe("Absent");
});

describe("when the host with all of a fleet's free servers dies", () => {
  test("replacements start as soon as it is Silent, and its match stays", async () => {
    const { world, match } = await withMatch({ hosts: 2 });
    expect(namesIn(world, { host: "host-1" })).toEqual([]);
    world.killAgent("host-0");
    await world.advance(8000);
    expect(namesIn(world, { host: "host-1", state: "Ready" })).toHaveLength(3);
    expect((await world.allocate("arena")).nodeName).toBe("host-1");
    expect(world.get("GameServer", match)!.state).toBe("Allocated");
  });

  test("only as many are given up as have room elsewhere", async () => {
    const { world } = await withMatch({ hosts: [{}, { portRanges: { default: [7000, 7000] } }] });
    world.killAgent("host-0");
    await world.advance(20_000);
    expect(
      world
        .servers({ state: "Ready" })
        .map(({ data }) => data.host)
        .sort(),
    ).toEqual(["host-0", "host-0", "host-1"]);
  });
});

describe("an invalid entry", () => {
  /** Changes what hosts send, until the function that it returns is called. */
  function spoil(world: World, change: (body: any) => void): () => void {
    world.network.intercept = (message) => {
      if (!/\.(heartbeat|reports\.\d+)$/.test(message.subject)) return;
      const body = decode(message.data);
      change(body);
      message.data = encode(body);
    };
    return () => (world.network.intercept = undefined);
  }

  test("of a report is dropped alone, with a reason, and its server is not taken for missing", async () => {
    const { world, match } = await withMatch();
    const { uid } = world.get("GameServer", match)!.data.meta;
    const mend = spoil(world, (batch) => spoilReport(batch, uid, { attempt: "first" }));
    await world.restartControlPlane();
    expect((await world.allocate("arena")).state).toBe("Allocated");
    expect(world.get("GameServer", match)!.state).toBe("Allocated");
    for (const about of [world.get("GameServer", match)!, world.get("Fleet", "arena")!]) {
      expect(firstCause(world, about)).toMatchObject({
        code: "UnreadableReport",
        message: expect.stringContaining("attempt"),
      });
    }
    mend();
    await world.until(() => !world.get("GameServer", match)!.data.hostNote, "the reason to go", 10_000);
  });

  test("among the settled servers takes none for missing", async () => {
    const { world, match } = await withMatch();
    spoil(world, ({ settled = [] }) => settled.forEach((entry: unknown[]) => entry.reverse()));
    await world.restartControlPlane();
    expect((await world.allocate("arena")).state).toBe("Allocated");
    expect(world.get("GameServer", match)!.state).toBe("Allocated");
  });

  test("that tells of a game's end still frees its record", async () => {
    const { world, match, host } = await withMatch();
    spoil(world, ({ reports = [] }) => reports.forEach((report: any) => report.exit && (report.exit = "badly")));
    host.runtime.exit(world.get("GameServer", match)!.data.meta.uid, 3);
    await world.untilCensus({ Ready: 4 });
  });

  test("of a heartbeat is left out, and the host is still heard", async () => {
    const { world } = await withMatch();
    const mend = spoil(world, (body) => body.labels && (body.labels = { region: "eu", rack: 7 }));
    await world.advance(10_000);
    const host = () => world.get("Host", "host-0")!;
    expect([host().state, host().data.status.labels]).toEqual(["Ready", { region: "eu" }]);
    expect(firstCause(world, host())?.message).toContain("labels.rack");
    mend();
    await world.until(() => firstCause(world, host())?.code === "AllIsWell", "the reason to go");
  });
});
