import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { checkManifests } from "../../../../services/lib/manifests/index.js";
import type { Step } from "../../../../protocol/messages/host-runtime.js";
import { sourcesOf } from "../../../../protocol/resources/pod-sources.js";
import { defaultGameServerSpec } from "../../../../protocol/resources/index.js";
import { LOG_KEEP_MS, LogStore } from "../../../../services/host/agent/log-store.js";
import { imageCommands, matchesPattern, splitWords } from "../../../../services/host/agent/inputs/image-commands.js";
import { HealthCheck } from "../../../../services/host/keeper/health.js";
import { GameLogs, LOG_FILE_BYTES_MAX } from "../../../../services/host/keeper/index.js";
import { expand } from "../../../../services/host/keeper/pod/environment.js";
import { COMMIT_WAIT_MS, PENDING_STEPS_MAX, SdkSession } from "../../../../services/host/keeper/sdk/session.js";
import { fleetManifest } from "../../../support/api.js";
import { temporaryFolder } from "../../../support/folder.js";
import { blankView, specWith } from "../../../support/lone-host.js";

const spec = defaultGameServerSpec(specWith({}));

describe("on a fake clock", () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  test("by default a game that never pings fails 20 s after it started, and not before it has", () => {
    const fail = vi.fn();
    const health = new HealthCheck(spec.health, fail);
    vi.advanceTimersByTime(60_000);
    health.start();
    vi.advanceTimersByTime(19_999);
    expect(fail).not.toHaveBeenCalled();
    vi.advanceTimersByTime(1);
    expect(fail).toHaveBeenCalledOnce();
  });

  test("a ping every 10 s, as Unreal's plug-in sends, passes the default check; an adopted game is judged from its next", () => {
    const fail = vi.fn();
    const health = new HealthCheck(spec.health, fail);
    health.startOnPing();
    vi.advanceTimersByTime(3_600_000);
    for (let ping = 0; ping < 100; ping++) {
      health.ping();
      vi.advanceTimersByTime(10_000);
    }
    expect(fail).not.toHaveBeenCalled();
    vi.advanceTimersByTime(10_000);
    expect(fail).toHaveBeenCalledOnce();
  });

  test("a period that ends while the keeper is held up is not counted, since its ping may be waiting unread", () => {
    const fail = vi.fn();
    const health = new HealthCheck({ ...spec.health, initialDelaySeconds: 0, failureThreshold: 1 }, fail);
    const clock = vi.spyOn(performance, "now").mockReturnValue(0);
    onTestFinished(() => clock.mockRestore());
    health.start();
    clock.mockReturnValue(6000);
    vi.advanceTimersByTime(5000);
    expect(fail).not.toHaveBeenCalled();
    clock.mockReturnValue(11_000);
    vi.advanceTimersByTime(5000);
    expect(fail).toHaveBeenCalledOnce();
  });

  function createSession() {
    const steps: Step[] = [];
    const game = { view: blankView() };
    const session = new SdkSession({
      origin: { placement: { server: { name: "a" }, spec, ports: [] }, host: {} } as any,
      view: () => game.view,
      pendingSteps: () => steps,
      addStep: (sdk) => steps.push({ number: steps.length + 1, sdk }),
      ping() {},
      reachedLimit() {},
      isStopping: false,
    });
    return { session, steps, game };
  }

  test("with the control plane away a call is kept but not confirmed, and the backlog is bounded", async () => {
    const { session, steps } = createSession();
    const late = expect(session.commit({ call: "allocate" })).rejects.toMatchObject({
      code: 4,
      message: expect.stringContaining("is kept"),
    });
    vi.advanceTimersByTime(COMMIT_WAIT_MS);
    await late;
    while (steps.length < PENDING_STEPS_MAX) session.post({ call: "playerConnect", id: "x" });
    expect(() => session.post({ call: "label", key: "k", value: "v" })).toThrow("at most 1000 calls");
    expect(session.post({ call: "shutdown" })).toBe(PENDING_STEPS_MAX + 1);
  });

  test("a watcher that does not read holds little, and then gets the latest", () => {
    const { session, game } = createSession();
    const written: { revision: string; sent(): void }[] = [];
    session.watch(({ object_meta }: any, sent) => written.push({ revision: object_meta.resource_version, sent }));
    for (let revision = 2; revision <= 1000; revision++) {
      game.view = blankView({ revision });
      session.viewChanged();
    }
    expect(written.length).toBeLessThan(100);
    written[0]!.sent();
    expect(written.at(-1)!.revision).toBe("1000");
  });
});

test.each([
  ["$(A)-$(B)", "1-$(A)"],
  ["$$(A) $$$(A) $$", "$(A) $1 $"],
  ["$(NONE) $(A $A ${A} $", "$(NONE) $(A $A ${A} $"],
  ["$(constructor) $()", "$(constructor) $()"],
])("%s expands as in Kubernetes", (text, expanded) => {
  expect(
    expand(
      text,
      new Map([
        ["A", "1"],
        ["B", "$(A)"],
      ]),
    ),
  ).toBe(expanded);
});

describe("a host's commands for images", () => {
  test("any words survive quoting, and an open quote is refused", () => {
    const quoted = (word: string) => `"${word.replace(/["\\]/g, "\\$&")}"`;
    fc.assert(
      fc.property(
        fc.array(fc.string()),
        (words) => void expect(splitWords(words.map(quoted).join("  "))).toEqual(words),
      ),
      { seed: 1 },
    );
    expect(splitWords(String.raw` a\ b 'c "d"'e $(PORT) `)).toEqual(["a b", 'c "d"e', "$(PORT)"]);
    expect(() => splitWords("game 'open")).toThrow("close it");
  });

  test("a pattern matches as the regular expression that it stands for", () => {
    const text = (letters: string) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
    const agrees = (pattern: string, image: string) =>
      matchesPattern(pattern, image) === new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(image);
    fc.assert(fc.property(text("ab*"), text("ab"), agrees), { seed: 1, numRuns: 2000 });
  });

  test("a relative path means the folder where it was typed", () => {
    const commandFor = imageCommands([{ pattern: "*", command: "node package.json ./test test -v" }]);
    expect(commandFor("any")).toEqual(["node", path.resolve("package.json"), path.resolve("test"), "test", "-v"]);
  });
});

describe("logs", () => {
  test("a reader keeps its place when a log is rotated", () => {
    const logs = new GameLogs(temporaryFolder());
    appendFileSync(logs.fileOf("game"), `${"x".repeat(LOG_FILE_BYTES_MAX)}\nread\nunread\n`);
    const { next } = logs.read("game", LOG_FILE_BYTES_MAX + 1, 5);
    logs.append("game", Buffer.alloc(0));
    appendFileSync(logs.fileOf("game"), "later\n");
    const first = logs.read("game", next, 100);
    expect(`${first.data}${logs.read("game", first.next, 100).data}`).toBe("unread\nlater\n");
    expect(logs.lastLines("game")).toBe("read\nunread\nlater");
  });

  test("the log of a game that holds it open is cut down in place", () => {
    const logs = new GameLogs(temporaryFolder());
    const held = openSync(logs.fileOf("game"), "a");
    appendFileSync(held, `${"x".repeat(2 * LOG_FILE_BYTES_MAX)}\nbefore\n`);
    logs.trim();
    appendFileSync(held, "after\n");
    closeSync(held);
    expect(logs.read("game", 0, Infinity).data).toHaveLength(LOG_FILE_BYTES_MAX);
    expect(logs.lastLines("game")).toBe("before\nafter");
  });

  test("those of ended servers go after a day, or oldest first when they do not fit", async () => {
    const folder = temporaryFolder();
    const now = Date.now();
    const ages = { running: 2 * LOG_KEEP_MS, stale: LOG_KEEP_MS + 1, older: 2000, newer: 1000 };
    for (const [name, age] of Object.entries(ages)) {
      mkdirSync(path.join(folder, name));
      writeFileSync(path.join(folder, name, "summary.json"), JSON.stringify({ endedAt: now - age }).padEnd(100));
    }
    const left = () => Object.keys(ages).filter((name) => existsSync(path.join(folder, name)));
    writeFileSync(path.join(folder, "saved-by-hand.txt"), "");
    const [logs, live] = [new LogStore(folder), () => new Set([path.join(folder, "running")])];
    await logs.prune(live, now);
    expect(left()).toEqual(["running", "older", "newer"]);
    await logs.prune(live, now, 150);
    expect(left()).toEqual(["running", "newer"]);
  });
});

describe("a Pod template", () => {
  const container = {
    resources: { limits: { cpu: 1 } },
    livenessProbe: {},
    lifecycle: { preStop: { httpGet: { port: 80 } } },
    envFrom: [{ secretRef: { name: "a", optional: true } }, { configMapRef: { name: "a", optional: true } }],
  };
  const volumes = [
    { name: "disk", nfs: { server: "x" } },
    { name: "keys", secret: { secretName: "a" } },
  ];

  test("names each source once, as optional only if every use is", () => {
    expect(sourcesOf(specWith(container, { volumes }).template.spec)).toEqual([
      { kind: "Secret", name: "a", optional: false },
      { kind: "ConfigMap", name: "a", optional: true },
    ]);
  });

  test("is checked by validate, which tells what a runtime lacks", () => {
    const check = (own: object) =>
      checkManifests(Buffer.from(JSON.stringify(fleetManifest("a", 1, { container: own }))), "a.json")[0];
    expect(check({ resources: container.resources })?.notices).toEqual([]);
    expect(check({ tty: true })?.notices).toMatchObject([{ message: expect.stringContaining("containers[0].tty") }]);
    expect(check({ volumeMounts: [{ name: "none", mountPath: "/a", subPath: "../b" }] })).toMatchObject({
      verdict: "refused",
      problems: [
        { field: expect.stringMatching(/subPath$/) },
        { field: expect.stringMatching(/volumeMounts\[0\]\.name$/) },
      ],
    });
  });
});
