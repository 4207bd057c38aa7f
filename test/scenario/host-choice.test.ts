import { describe, expect, test } from "vitest";
import { explainHost } from "../../actors/explain/host.js";
import { admit } from "../../protocol/resources/index.js";
import { resourceOf } from "../../protocol/views/resource.js";
import { fleet, World } from "../support/world.js";

const hostsOf = (world: World) =>
  world
    .servers({ state: "Ready" })
    .map(({ data }) => data.host)
    .sort();
const reasonOf = (world: World) => world.until(() => world.all("GameServerSet")[0]?.data.reason, "a reason");
const is = (key: string, operator: string, ...values: string[]) => ({ key, operator, values });
const all = (...matchExpressions: object[]) => ({ matchExpressions });
const requiring = (...nodeSelectorTerms: object[]) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});
const containersWith = (resources: object) => [{ name: "game", image: "game:1", resources }];

describe("a template chooses its hosts", () => {
  const hosts = [
    { labels: { region: "eu", cores: "8", "kubernetes.io/os": "linux" } },
    { labels: { region: "us", cores: "32" } },
    {},
  ];

  test.each<[object, number[]]>([
    [requiring(all(is("region", "In", "us", "ap"))), [1]],
    [requiring(all(is("region", "NotIn", "eu"))), [1, 2]],
    [requiring(all(is("region", "Exists"), is("cores", "Lt", "16"))), [0]],
    [requiring(all(is("region", "DoesNotExist")), all(is("cores", "Gt", "16")), {}), [1, 2]],
    [requiring({ matchFields: [is("metadata.name", "In", "host-2")] }), [2]],
    [{ ...requiring(all(is("region", "Exists"))), nodeSelector: { cores: "32" } }, [1]],
    [{ nodeName: "host-1" }, [1]],
    [{ os: { name: "linux" } }, [0]],
  ])("%j", async (pod, wanted) => {
    const world = await World.start({ hosts });
    await world.apply(fleet("arena", 4, { pod, spec: { scheduling: "Distributed" } }));
    await world.untilCensus({ Ready: 4 });
    expect([...new Set(hostsOf(world))]).toEqual(wanted.map((index) => `host-${index}`));
  });

  test("a preferred host is filled first, and then the others", async () => {
    const portRanges = { default: [7000, 7001] as [number, number] };
    const world = await World.start({ hosts: hosts.map((host) => ({ ...host, portRanges })) });
    const preferredDuringSchedulingIgnoredDuringExecution = [
      { weight: 9, preference: all(is("region", "DoesNotExist")) },
      { weight: 1, preference: all(is("region", "In", "us")) },
    ];
    const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution } };
    await world.apply(fleet("arena", 3, { pod: { affinity } }));
    await world.untilCensus({ Ready: 3 });
    expect(hostsOf(world)).toEqual(["host-1", "host-2", "host-2"]);
  });

  test.each([
    [{ resources: { requests: { memory: "2Ki" } } }, "NotEnoughMemory"],
    [{ resources: { limits: { memory: "2Ki" } } }, "NotEnoughMemory"],
    [{ containers: containersWith({ requests: { "ephemeral-storage": "2Ki" } }) }, "NotEnoughStorage"],
  ])("%j is counted", async (pod, code) => {
    const world = await World.start({ hosts: [{ capacity: { memoryBytes: 5000, storageBytes: 5000 } }] });
    await world.apply(fleet("arena", 3, { pod }));
    await world.untilCensus({ Ready: 2, PortAllocation: 1 });
    await world.advance(3000);
    expect((await reasonOf(world)).code).toBe(code);
  });

  test("a pool foresees a host's refusal of a field, and so tries no start", async () => {
    const world = await World.start({ hosts: [{ abilities: { runtime: "process" } }] });
    await world.apply(fleet("arena", 1, { pod: { runtimeClassName: "gvisor" } }));
    await world.advance(30_000);
    expect((await reasonOf(world)).code).toBe("FieldRefused");
    expect(world.servers().map(({ data }) => data.attempt)).toEqual([0]);
    world.startHost("simulated");
    await world.untilCensus({ Ready: 1 });
  });
});

describe("a host's labels", () => {
  const labelsOf = (world: World) => resourceOf(world.get("Host", "host-0")!).metadata.labels;
  const write = (world: World, labels?: object) =>
    world.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Host", metadata: { name: "host-0", labels } });

  test("follow its agent, but for those that a user set", async () => {
    const world = await World.start({ hosts: [{ labels: { region: "eu", rack: "1", disk: "ssd" } }] });
    await write(world, { ...labelsOf(world), region: "us", tier: "a" });
    await world.advance(3000);
    world.startHost("host-0", { labels: { region: "ap", rack: "2" } });
    await world.apply(fleet("arena", 1, { pod: { nodeSelector: { region: "us", rack: "2", tier: "a" } } }));
    await world.untilCensus({ Ready: 1 });
    expect(labelsOf(world)).toEqual({ region: "us", rack: "2", tier: "a" });

    await write(world, { rack: "2" });
    expect(labelsOf(world)).toEqual({ region: "ap", rack: "2" });
    await world.advance(3000);
    await world.apply(fleet("arena", 2, { pod: { nodeSelector: { region: "us", rack: "2", tier: "a" } } }));
    await world.advance(3000);
    expect(world.census()).toEqual({ Ready: 1, PortAllocation: 1 });
  });

  test("reach an agent that was away when they were set", async () => {
    const world = await World.start({ hosts: 1 });
    world.killAgent("host-0");
    await world.advance(10_000);
    await write(world, { tier: "a" });
    world.startHost("host-0");
    await world.apply(fleet("arena", 1, { pod: { nodeSelector: { tier: "a" } } }));
    await world.untilCensus({ Ready: 1 });
    expect(labelsOf(world)).toEqual({ tier: "a" });
  });

  test("keep the agent's through a write that has none, and never outgrow a heartbeat", async () => {
    const world = await World.start({ hosts: [{ labels: { region: "eu" } }] });
    await write(world);
    expect(labelsOf(world)).toEqual({ region: "eu" });
    const many = Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`key-${index}`, "v".repeat(60)]));
    await expect(write(world, many)).rejects.toThrow("may take 32768 bytes");
  });

  test("do not keep a host whose name is too long for one from being cordoned", async () => {
    const world = await World.start({ hosts: [{ labels: { "kubernetes.io/hostname": "a".repeat(70) } }] });
    const previous = resourceOf(world.get("Host", "host-0")!);
    expect(admit({ ...previous, spec: { unschedulable: true } }, { previous }).ok).toBe(true);
    expect(admit({ ...previous, metadata: { name: "host-0", labels: { a: "?" } } }, { previous }).ok).toBe(false);
  });

  test("that an earlier release's agent cannot take are not called well", async () => {
    const world = await World.start({ hosts: 1 });
    await write(world, { tier: "a" });
    const host = world.get("Host", "host-0")!;
    const old = { ...host, data: { ...host.data, status: { ...host.data.status, takesNoLabels: true } } };
    const causeOf = (record: typeof host) => explainHost(record, { list: () => [] } as any).causes[0]!.code;
    expect([causeOf(host), causeOf(old)]).toEqual(["AllIsWell", "LabelsNotApplied"]);
  });
});
