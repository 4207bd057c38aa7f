import { rmSync } from "node:fs";
import { Readable } from "node:stream";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { Placement } from "../../../../../protocol/messages/host-runtime.js";
import { defaultGameServerSpec } from "../../../../../protocol/resources/index.js";
import { limitsOf, portBindings } from "../../../../../services/host/keeper/container/configs.js";
import { engineSocket } from "../../../../../services/host/keeper/container/engine.js";
import { copyOutput, framesOf, splitTime } from "../../../../../services/host/keeper/container/output.js";
import { loginsFor, loginsIn, parseImage } from "../../../../../services/host/keeper/container/registries.js";
import { temporaryFolder } from "../../../../support/folder.js";

const base64 = (text: string) => Buffer.from(text).toString("base64");

describe("finding the engine", () => {
  const rootless = { XDG_RUNTIME_DIR: "/run/user/7" };

  test.each([
    [{ DOCKER_HOST: "unix:///a.sock", CONTAINER_HOST: "unix:///b.sock" }, [], "/a.sock"],
    [{ DOCKER_HOST: "", CONTAINER_HOST: "unix:///b.sock" }, [], "/b.sock"],
    [rootless, ["/var/run/podman/podman.sock", "/var/run/docker.sock"], "/var/run/docker.sock"],
    [rootless, ["/run/user/7/podman/podman.sock"], "/run/user/7/podman/podman.sock"],
  ])("%j with the files %j", (environment, files: string[], socket) => {
    expect(engineSocket(environment, (file) => files.includes(file))).toBe(socket);
  });

  test("a remote engine is refused, without its password; with none, the places are named", () => {
    expect(() => engineSocket({ DOCKER_HOST: "ssh://me:secret@far" })).toThrow(
      'DOCKER_HOST is "ssh://far": the engine must',
    );
    expect(() => engineSocket({}, () => false)).toThrow("/var/run/docker.sock or /var/run/podman/podman.sock: start");
  });
});

describe("images and logins", () => {
  test.each([
    ["arena", "arena", "latest"],
    ["example.com:5000/arena", "example.com:5000/arena", "latest"],
    ["example.com:5000/team/arena:1.2", "example.com:5000/team/arena", "1.2"],
    ["arena:1@sha256:abc", "arena", "sha256:abc"],
  ])("%s", (image, repository, version) => expect(parseImage(image)).toEqual({ repository, version }));

  test.each([
    ["https://index.docker.io/v1/", "team/arena:1", true],
    ["https://index.docker.io/v1/", "docker.io/team/arena", true],
    ["https://index.docker.io/v1/", "example.com/arena", false],
    ["example.com", "example.com/arena", true],
    ["example.com", "example.com.example.org/arena", false],
    ["example.com", "example.com:5000/arena", false],
    ["example.com", "team/example.com", false],
    ["example.com/team", "example.com/team/arena", true],
    ["example.com/team", "example.com/teammate/arena", false],
    ["*.example.com", "eu.example.com/arena", true],
    ["*.example.com", "example.com/arena", false],
    ["localhost:5000", "localhost:5000/arena", true],
  ])("the login for %s goes with %s: %s", (serveraddress, image, isSent) => {
    expect(loginsFor(image, [{ serveraddress }])).toHaveLength(isSent ? 1 : 0);
  });

  test("both kinds of Secret are read, and the most specific login comes first", () => {
    const auths = {
      "example.com": { auth: base64("all:a:b") },
      "example.com/team": { username: "team", password: "c" },
    };
    for (const secret of [
      { ".dockerconfigjson": base64(`\uFEFF${JSON.stringify({ auths })}`) },
      { ".dockercfg": base64(JSON.stringify(auths)) },
    ]) {
      expect(loginsFor("example.com/team/arena", loginsIn(secret)!)).toEqual([
        { username: "team", password: "c", serveraddress: "example.com" },
        { username: "all", password: "a:b", serveraddress: "example.com" },
      ]);
    }
  });

  test.each(["", "{", "null", "{}", '{"auths":{"a":null}}'])("%j holds no logins", (content) => {
    expect(loginsIn({ ".dockerconfigjson": base64(content) })).toBeUndefined();
  });
});

describe("the engine's output", () => {
  test("frames are the same however the stream is cut", async () => {
    const contents = fc.array(fc.uint8Array({ maxLength: 300 }).map((bytes) => Buffer.from(bytes)));
    const property = fc.asyncProperty(contents, fc.integer({ min: 1, max: 400 }), async (wanted, size) => {
      const whole = Buffer.concat(
        wanted.flatMap((each) => [Buffer.of(1, 0, 0, 0, 0, 0, each.length >> 8, each.length), each]),
      );
      const cuts = Array.from({ length: Math.ceil(whole.length / size) }, (_, at) =>
        whole.subarray(at * size, (at + 1) * size),
      );
      expect((await Readable.from(framesOf(Readable.from(cuts))).toArray()).flat()).toEqual(wanted);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  test.each([
    ["1970-01-01T00:00:01.000000002Z  two spaces\n", 1_000_000_002n, " two spaces\n"],
    ["1970-01-01T01:00:01.5+01:00 zoned\n", 1_500_000_000n, "zoned\n"],
    ["no time\n", undefined, "no time\n"],
  ])("%j", (frame, time, text) => expect(splitTime(Buffer.from(frame))).toEqual({ time, text: Buffer.from(text) }));

  test("each line is copied once, however coarse its time and wherever a reading or a keeper ends", async () => {
    const line = fc.record({ second: fc.integer({ min: 1, max: 3 }), then: fc.constantFrom("more", "cut", "die") });
    const bookmark = `${temporaryFolder()}/mark`;
    const property = fc.asyncProperty(fc.array(line), async (lines) => {
      rmSync(bookmark, { force: true });
      const [frames, copied]: [Buffer[], number[]] = [[], []];
      const container: any = { logs: async () => Readable.from([...frames]) };
      const fresh = () => ({ append: (texts: Buffer[]) => copied.push(...texts.map(Number)), bookmark });
      let to = fresh();
      for (const [index, { second, then }] of lines.entries()) {
        const text = Buffer.from(`2020-01-01T00:00:0${second}Z ${index}`);
        frames.push(Buffer.concat([Buffer.from([1, 0, 0, 0, 0, 0, 0, text.length]), text]));
        if (then !== "more") await copyOutput(container, to, new AbortController().signal);
        if (then === "die") to = fresh();
      }
      await copyOutput(container, to, new AbortController().signal);
      expect(copied).toEqual([...lines.keys()]);
    });
    await fc.assert(property, { seed: 1 });
  });

  test("after the clock is set back an hour, lines are copied once each, also on a new connection", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const frames: Buffer[] = [];
    const copied: string[] = [];
    const container: any = { logs: async () => Readable.from([...frames]) };
    const to = {
      append: (texts: Buffer[]) => copied.push(...texts.map(String)),
      bookmark: `${temporaryFolder()}/mark`,
    };
    for (const [text, stepMs] of [
      ["a", 0],
      ["b", -3_600_000],
      ["c", 5000],
      ["d", 5000],
    ] as const) {
      vi.setSystemTime(Date.now() + stepMs);
      await copyOutput(container, to, new AbortController().signal);
      vi.setSystemTime(Date.now() + 10);
      const line = Buffer.from(`${new Date().toISOString()} ${text}`);
      frames.push(Buffer.concat([Buffer.from([1, 0, 0, 0, 0, 0, 0, line.length]), line]));
      await copyOutput(container, to, new AbortController().signal);
    }
    expect(copied).toEqual(["a", "b", "c", "d"]);
  });
});

describe("a container's settings", () => {
  test("each port policy is mapped as on Kubernetes", () => {
    const spec = defaultGameServerSpec({
      ports: [
        { name: "play", containerPort: 7777, protocol: "TCPUDP" },
        { name: "rcon", portPolicy: "Static", containerPort: 80, hostPort: 8080, protocol: "TCP" },
        { name: "query", portPolicy: "Passthrough" },
        { name: "inner", portPolicy: "None", containerPort: 9 },
      ],
      template: { spec: { containers: [{ name: "game" }] } },
    });
    const ports = [7001, 8080, 7002, 9, 7001].map((port) => ({ name: "", port }));
    const placement = { spec, ports } as Placement;
    expect(portBindings(placement, "127.0.0.1")["80/tcp"]).toEqual([{ HostIp: "127.0.0.1", HostPort: "8080" }]);
    expect(portBindings(placement, "203.0.113.7")).toEqual({
      "7777/tcp": [{ HostPort: "7001" }],
      "7777/udp": [{ HostPort: "7001" }],
      "80/tcp": [{ HostPort: "8080" }],
      "7002/udp": [{ HostPort: "7002" }],
    });
  });

  test.each([
    [{}, {}],
    [{ requests: { cpu: "500m" } }, { CpuShares: 512 }],
    [{ limits: { cpu: "1m" } }, { CpuPeriod: 100_000, CpuQuota: 1000, CpuShares: 2 }],
    [
      { limits: { cpu: 2, memory: "1Gi" } },
      { CpuPeriod: 100_000, CpuQuota: 200_000, CpuShares: 2048, Memory: 2 ** 30, MemorySwap: 2 ** 30 },
    ],
  ])("the resources %j", (resources, limits) => expect(limitsOf({ name: "game", resources })).toEqual(limits));
});
