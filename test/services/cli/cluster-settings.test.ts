import { Command } from "commander";
import fc from "fast-check";
import { StorageType } from "nats";
import { afterEach, describe, expect, test, vi } from "vitest";
import { planHosts, shareOf } from "../../../services/dev/plan.js";
import { durabilityWarnings } from "../../../services/server/durability.js";
import { storeSettings } from "../../../services/server/store-settings.js";
import { withFlags } from "../../../services/cli/run/parsers.js";
import { hostSettings } from "../../../services/host/agent/host-settings.js";
import { agentFlags, devFlags, initFlags, serverFlags } from "../../../services/cli/run/flags.js";
import { isSupportedVersion } from "../../../services/lib/nats-server/index.js";
import { grantOf } from "../../../services/gateway/nats-access/admission.js";
import { formatJoinToken, parseJoinToken } from "../../../services/lib/pki/index.js";

function parse(flags: typeof devFlags, ...args: string[]): any {
  const command = withFlags(new Command(), flags()).exitOverride();
  command.configureOutput({ writeErr() {} }).action(() => {});
  return command.parse(args, { from: "user" }).opts();
}

describe("flags", () => {
  afterEach(() => vi.unstubAllEnvs());

  test("the command of one --image may have several lines", () => {
    const command = "sh -c 'mode=duel\nexec ./game'";
    expect(parse(devFlags, "--image", `a=${command}`).image).toEqual([{ pattern: "a", command }]);
  });

  test("--store names a bucket and a prefix, and its endpoint holds no password", () => {
    const settings = (...args: string[]) => storeSettings(parse(serverFlags, ...args));
    expect(settings()).toBeUndefined();
    expect(settings("--store", "s3://studio//eu/")).toEqual({ bucket: "studio", prefix: "eu" });
    for (const store of ["studio", "s3://studio/../x"])
      expect(() => settings("--store", store)).toThrow("s3://BUCKET/PREFIX");
    expect(() => settings("--store-endpoint", "http://127.0.0.1:1")).toThrow("needs --store");
    expect(() => settings("--store", "s3://studio", "--store-endpoint", "http://a:hush@127.0.0.1")).toThrow(
      /^(?!.*hush).*plain http/,
    );
  });

  test("each has a variable, and none that another part of Stadion reads", () => {
    const variables = [devFlags, initFlags, serverFlags, agentFlags].flatMap((flags) =>
      flags().map((each) => each.envVar),
    );
    for (const variable of variables) expect(variable).toMatch(/^STADION_[A-Z_]+$/);
    expect(variables).not.toContain("STADION_NATS_SERVER");
    expect(variables).not.toContain("STADION_KUBECONFIG");
  });

  test("a variable holds several values, and a flag replaces them all", () => {
    vi.stubEnv("STADION_LABEL", "region=eu, gpu=");
    vi.stubEnv("STADION_IMAGE", "a:*=/bin/a --modes=x,y\nb=/bin/b");
    expect(parse(devFlags).label).toEqual([
      ["region", "eu"],
      ["gpu", ""],
    ]);
    expect(parse(devFlags).image).toEqual([
      { pattern: "a:*", command: "/bin/a --modes=x,y" },
      { pattern: "b", command: "/bin/b" },
    ]);
    expect(parse(devFlags, "--label", "a=b", "--label", "c=d").label).toEqual([
      ["a", "b"],
      ["c", "d"],
    ]);
  });

  test.each([
    ["1", true],
    ["true", true],
    ["0", false],
    ["false", false],
    ["", false],
  ])("a switch set to %j is %s", (text, value) => {
    vi.stubEnv("STADION_FREE_PORTS", text);
    expect(parse(devFlags).freePorts).toBe(value);
  });

  test.each([
    ["--port-range", "8000-7000"],
    ["--port-range", "1-70000"],
    ["--hosts", "0"],
    ["--hosts", "1e3"],
    ["--image", "game"],
    ["--label", "a b=c"],
    ["--public-address", "host:80"],
    ["--cpu", "many"],
  ])("%s %s is refused by name and value, with a remedy", (flag, value) => {
    expect(() => parse(devFlags, flag, value)).toThrow(new RegExp(`${flag} .*'${value}' is invalid\\. \\w+`));
  });

  test("NATS nodes may have ports, and IPv6 addresses", () => {
    expect(parse(initFlags, "--nats", "a.example,[fd00::1]:5222:7222").nats).toEqual([
      { host: "a.example", port: 4222, clusterPort: 6222 },
      { host: "fd00::1", port: 5222, clusterPort: 7222 },
    ]);
  });

  test("named port ranges stand beside the default one, and may not overlap it", () => {
    const rangesOf = (range: string) => hostSettings(parse(devFlags, "--port-range", range), "a", "a").portRanges;
    expect(rangesOf("voice=9000-9100")).toEqual({ default: [7000, 8000], voice: [9000, 9100] });
    expect(() => rangesOf("voice=8000-9100")).toThrow("default=7000-8000 and voice=8000-9100 overlap");
  });
});

test("hosts split a port range evenly, with nothing lost or shared", () => {
  const upTo = (max: number) => fc.integer({ min: 1, max });
  const property = fc.property(upTo(30_000), upTo(50), upTo(500), (from, count, spare) => {
    const to = from + count + spare - 2;
    const shares = Array.from({ length: count }, (_, index) => shareOf([from, to], index, count));
    expect(shares.map(([first]) => first)).toEqual([from, ...shares.slice(0, -1).map(([, last]) => last + 1)]);
    expect(shares.at(-1)![1]).toBe(to);
    const sizes = shares.map(([first, last]) => last - first + 1);
    expect(Math.min(...sizes)).toBeGreaterThanOrEqual(Math.max(1, Math.max(...sizes) - 1));
  });
  fc.assert(property, { seed: 1 });
  expect(() => shareOf([7000, 7001], 0, 3)).toThrow("cannot be split among 3 hosts");
});

test("dev's hosts get the regions in turn, and a ping port each", () => {
  const plan = (...args: string[]) => planHosts(parse(devFlags, "--regions", "eu,us", ...args));
  const hosts = plan("--hosts", "3", "--ping-port", "8080");
  expect(hosts.map(({ labels, pingPort }) => `${labels?.["topology.kubernetes.io/region"]}:${pingPort}`)).toEqual([
    "eu:8080",
    "us:8081",
    "eu:8082",
  ]);
  expect(() => plan("--hosts", "1")).toThrow("at least one host for each");
  expect(() => plan("--hosts", "2", "--ping-port", "6999")).toThrow("--ping-port 7000 is among the games' ports");
  expect(() => plan("--hosts", "2", "--label", "topology.kubernetes.io/region=eu")).toThrow("leave that label out");
});

test("a join token survives wrapping, and a cut one is refused without being echoed", () => {
  const content = { servers: ["10.0.0.1:4222"], ca: "-----BEGIN CERTIFICATE-----\n", secret: "secret" };
  const token = formatJoinToken(content);
  expect(parseJoinToken(` ${token.replace(/.{20}/g, "$&\r\n")}\n`)).toEqual(content);
  for (let length = 20; length < token.length - 1; length++) {
    expect(() => parseJoinToken(token.slice(0, length))).toThrow(/^--join is not a whole join token[^=]*join`$/);
  }
});

test("a credential for no namespace, a viewer and a misnamed host get nothing on NATS", () => {
  expect(grantOf({ name: "a", role: "allocator", namespaces: ["b"] }, "token")).toBeDefined();
  expect(grantOf({ name: "a", role: "allocator", namespaces: [] }, "token")).toBeUndefined();
  expect(grantOf({ name: "a", role: "viewer" }, "token")).toBeUndefined();
  expect(grantOf({ name: "a", role: "host" }, "token")).toBeUndefined();
});

test("versions of nats-server are compared by number", () => {
  const versions = ["2.9.25", "2.10.3", "2.10.27-RC.1", "2.10.27", "2.10.100", "2.11.0-dev", "3.0.0"];
  expect(versions.filter(isSupportedVersion)).toEqual(["2.10.27", "2.10.100", "2.11.0-dev", "3.0.0"]);
});

test("each setting that can lose data gets one warning, and sound ones get none", () => {
  const stream: any = { name: "STADION", num_replicas: 3, storage: StorageType.File, max_age: 0, max_bytes: -1 };
  const node = (ver: string, sync_always: boolean) => ({
    server: { name: "n", ver },
    data: { jetstream: { config: { sync_always } } },
  });
  const sound = [node("2.10.27", true)];
  const only = (text: string) => [expect.stringContaining(text)];
  expect(durabilityWarnings(stream, sound)).toEqual([]);
  expect(durabilityWarnings({ ...stream, num_replicas: 1 }, sound)).toEqual(only("1 of the 3 replicas"));
  expect(durabilityWarnings({ ...stream, storage: StorageType.Memory }, sound)).toEqual(only("in memory"));
  expect(durabilityWarnings({ ...stream, max_age: 1e9 }, sound)).toEqual(only("max_age"));
  expect(durabilityWarnings(stream, [node("2.10.27", false)])).toEqual(only("sync_interval: always"));
  expect(durabilityWarnings(stream, [node("2.9.10", true)])).toEqual(only("2.9.10"));
  expect(durabilityWarnings(stream, [])).toEqual(only("system account"));
});
