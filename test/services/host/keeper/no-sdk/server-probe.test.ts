import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { ServerProbe } from "../../../../../services/host/keeper/no-sdk/server-probe.js";
import { CannotCheck } from "../../../../../services/host/keeper/probes/probing.js";
import { blankView } from "../../../../support/lone-host.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout", "setImmediate"] }));
afterEach(() => void vi.useRealTimers());

const pass = (seconds: number) => vi.advanceTimersByTimeAsync(seconds * 1000);

/** A match under the default health check and the default timeout of its onAllocate, whose game has just gone silent. */
async function silentMatch(periodSeconds = 5) {
  const facts = { answers: true, isLoading: false, isUnhealthy: false, skips: 0, notes: [] as string[] };
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const health = { initialDelaySeconds: 0, periodSeconds, failureThreshold: 3 };
  const pod = {
    async probe() {
      if (facts.skips-- > 0) throw new CannotCheck("the keeper was late");
      return { code: facts.answers ? 0 : 1 };
    },
  };
  const game: any = {
    origin: { placement: { spec: { health, ports: [], onAllocate: { command: ["./load"] } } } },
    state: { view: blankView({ state: "Allocated" }), facts: { steps: [] }, hasPassedProbe: true },
    signal: stopping.signal,
    notes: { replace: (_openings: string[], text?: string) => text && facts.notes.push(text) },
    run: () => ({ opened: () => pod, containerCalled() {} }),
    unhealthy: () => (facts.isUnhealthy = true),
  };
  new ServerProbe(game, { exec: { command: ["./ask"] } }, () => facts.isLoading).start();
  await pass(101);
  facts.answers = false;
  return facts;
}

test("a game may be silent while its onAllocate runs, and must answer soon after", async () => {
  const match = await silentMatch();
  match.isLoading = true;
  await pass(50);
  match.isLoading = false;
  await pass(10);
  expect(match.isUnhealthy).toBe(false);
  await pass(5);
  expect(match.isUnhealthy).toBe(true);
});

test("commands that run one after another do not keep a hung game", async () => {
  const match = await silentMatch();
  match.isLoading = true;
  await pass(60 + 15);
  expect(match.isUnhealthy).toBe(true);
});

test("a probe that fails just after a skipped check says so before its server fails, and says it once", async () => {
  const match = await silentMatch(1);
  match.skips = 1;
  await pass(5);
  expect(match.isUnhealthy).toBe(true);
  expect(match.notes).toEqual([
    expect.stringContaining("the keeper was late"),
    "its probe is failing: its command exited with code 1",
  ]);
});
