import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { admit, QUERY_TYPES, templateIdentity } from "../../../protocol/resources/index.js";
import { checkManifests } from "../../../services/lib/manifests/index.js";
import { fleetManifest } from "../../support/api.js";

const admitted = (server: object): any => admit(fleetManifest("arena", 1, { server }));
const problemsOf = (server: object): string[] =>
  (admitted(server).problems ?? []).map(({ field, message, remedy }: any) => `${field}: ${message}; ${remedy}`);

test.each([
  { query: { type: "quake3", port: "default" }, endWhenEmptySeconds: 120 },
  { tcp: {} },
  { udp: { send: "0xFF 00\nff", expect: "pong" } },
  { httpGet: {} },
  { exec: { command: ["true"] } },
  { logLine: String.raw`(?i)^done \(\d+\.\d+s\)` },
])("the probe %j is kept as it is, and makes a revision", (probe) => {
  const { template } = admitted({ probe }).resource.spec;
  expect(template.spec.probe).toEqual(probe);
  expect(templateIdentity(template)).not.toBe(templateIdentity(admitted({}).resource.spec.template));
});

test("a TCPUDP port is probed by the name that it was given", () => {
  const ports = [{ name: "game", containerPort: 7777, protocol: "TCPUDP" }];
  expect(problemsOf({ ports, probe: { udp: { port: "game", send: "hi" } } })).toEqual([]);
});

test.each([
  [{ probe: {} }, "probe", "give one of query, tcp, udp, httpGet, exec, logLine"],
  [{ probe: { tcp: null } }, "probe", '"tcp: {}"'],
  [{ probe: { tcp: {}, logLine: "up" } }, "probe.logLine", "exactly one check; remove logLine, or tcp"],
  [{ probe: { query: { type: "epic" } } }, "probe.query.type", /"epic".*"valve", "minecraft"/],
  [{ probe: { tcp: { port: "rcon" } } }, "probe.tcp.port", /"rcon".*use one of default/],
  [{ probe: { tcp: { port: 7654 } } }, "probe.tcp.port", /7654.*the name of one of the server's ports/],
  [{ probe: { tcp: {} }, ports: [] }, "probe.tcp.port", "no port to probe"],
  [{ probe: { udp: {} } }, "probe.udp.send", "Required"],
  [{ probe: { udp: { send: 0xff } } }, "probe.udp.send", "hex in quotes"],
  [{ probe: { udp: { send: "0xfff" } } }, "probe.udp.send", /"0xfff".*two digits/],
  [{ probe: { udp: { send: "a", expect: "0x" } } }, "probe.udp.expect", "at least one byte"],
  [{ probe: { udp: { send: "é".repeat(701) } } }, "probe.udp.send", "1400 bytes"],
  [{ probe: { exec: { command: [] } } }, "probe.exec.command", "the program to run"],
  [{ probe: { logLine: "Done (" } }, "probe.logLine", /"Done \(".*before a literal/],
  [{ probe: { logLine: "(?<=a)b" } }, "probe.logLine", "no look-around"],
  [{ probe: { logLine: "(.?){900}x" } }, "probe.logLine", "too costly"],
  [{ probe: { logLine: "" } }, "probe.logLine", "it is empty"],
  [{ probe: { tcp: {}, endWhenEmptySeconds: 9 } }, "probe.endWhenEmptySeconds", /9.*use query/],
  [{ probe: { query: { type: "valve" }, endWhenEmptySeconds: 0 } }, "probe.endWhenEmptySeconds", "1"],
  [{ onAllocate: { command: [] } }, "onAllocate.command", "the program to run"],
  [{ onAllocate: { command: ["a", "\0"] } }, "onAllocate.command[1]", "zero byte"],
  [{ onAllocate: { command: ["a"], timeoutSeconds: 3601 } }, "onAllocate.timeoutSeconds", "3600"],
])("%j is refused", (server, field, words) => {
  const [problem, ...others] = problemsOf(server);
  expect([problem?.split(": ")[0], others]).toEqual([`spec.template.spec.${field}`, []]);
  expect(problem).toMatch(words);
});

test("the page on games with no SDK has a fleet that is accepted, and names every query type", () => {
  const page = readFileSync(new URL("../../../docs/no-sdk.md", import.meta.url), "utf8");
  const [, example] = /```yaml\n(.*?)```/s.exec(page)!;
  expect(checkManifests(Buffer.from(example!), "fleet.yaml")).toMatchObject([{ verdict: "accepted", notices: [] }]);
  for (const type of QUERY_TYPES) expect(page).toContain(`\`${type}\``);
});
