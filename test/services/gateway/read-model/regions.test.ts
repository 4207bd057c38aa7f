import { expect, test } from "vitest";
import type { RecordOf } from "../../../../protocol/records/index.js";
import { REGION_LABEL, REGION_PINGS_MAX } from "../../../../protocol/resources/index.js";
import { refusalOf } from "../../../../services/gateway/access.js";
import { Regions } from "../../../../services/gateway/read-model/regions.js";

function setUp() {
  const regions = new Regions();
  const hosts = new Map<string, RecordOf<"Host"> | undefined>();
  let version = 0;
  function set(name: string, region?: string, { state = "Ready", spec = {}, status = {} } = {}): void {
    const room = { ports: 10, cpuMillis: 1000 };
    const usual = { address: name, labels: {}, capacity: room, free: room, servers: 2, heldServers: 1 };
    const meta = { createdAt: 1, labels: { [REGION_LABEL]: region } };
    const data = { meta, spec, status: { ...usual, ping: { port: 8080 }, ...status } };
    const after = region ? ({ name, state, data } as unknown as RecordOf<"Host">) : undefined;
    regions.hostChanged(hosts.get(name), after, ++version);
    hosts.set(name, after);
  }
  return { set, statusOf: (name: string) => regions.table.get("", name)?.status };
}

test("a region has the room of its open hosts, and the pings of those that report", () => {
  const { set, statusOf } = setUp();
  for (const name of ["a", "b", "c", "d"]) set(name, "eu");
  set("a", "eu", { spec: { drain: true } });
  set("b", "eu", { state: "Silent" });
  set("c", "eu", { status: { ping: { port: 8080, problem: "in use" } } });
  set("d", "eu", { status: { address: "2001:db8::1" } });
  expect(statusOf("eu")).toMatchObject({
    ...{ hosts: 4, readyHosts: 3, openHosts: 2, servers: 6, heldServers: 3 },
    free: { ports: 20, cpuMillis: 2000, memoryBytes: undefined },
    pings: [{ host: "d", udp: "[2001:db8::1]:8080", http: "http://[2001:db8::1]:8080/" }, { host: "a" }],
  });
});

test("a region follows its hosts' labels, lists a few pings, and goes with its last host", () => {
  const { set, statusOf } = setUp();
  set("a", "eu");
  for (const name of "abcdefghijk") set(name, "us");
  expect(statusOf("eu")).toBeUndefined();
  expect(statusOf("us")?.pings).toHaveLength(REGION_PINGS_MAX);
  for (const name of "abcdefghij") set(name);
  expect(statusOf("us")).toMatchObject({ hosts: 1, free: { ports: 10 }, pings: [{ host: "k" }] });
});

test("a matchmaker reads regions, also one that is limited to a namespace, and an allocator does not", () => {
  expect(refusalOf({ name: "m", role: "matchmaker", namespaces: ["one"] }, "list", "Region", "")).toBeUndefined();
  expect(refusalOf({ name: "a", role: "allocator" }, "list", "Region", "")).toBeDefined();
});
