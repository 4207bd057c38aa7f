/** Answers that a real engine cannot be made to give at will. */
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import path from "node:path";
import { PassThrough } from "node:stream";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ContainerFiles } from "../../../../../services/host/keeper/container/container-files.js";
import { engineAt, engineProblem, type Engine } from "../../../../../services/host/keeper/container/engine.js";
import { EngineContainer } from "../../../../../services/host/keeper/container/engine-container.js";
import { MemoryKills } from "../../../../../services/host/keeper/container/memory-kills.js";
import { explainPulls } from "../../../../../services/host/keeper/container/pull-problems.js";
import { temporaryFolder } from "../../../../support/folder.js";

async function engineThat(answer: (response: ServerResponse) => void, waitMs?: number): Promise<Engine> {
  const socket = path.join(temporaryFolder(), "engine.sock");
  const server = createServer((_, response) => answer(response.setHeader("content-type", "application/json")));
  await once(server.listen(socket), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return engineAt(socket, waitMs);
}

describe.each([200, 500])("an answer with the status %i", (status) => {
  test("that is cut short fails at once, with or without a timeout", async () => {
    const engine = await engineThat((response) => response.writeHead(status).write('{"Sta', () => response.destroy()));
    for (const asked of [() => engine.api.listContainers(), () => engine.streams.getContainer("game").wait()])
      expect(engineProblem(engine, await asked().catch((error: unknown) => error))).toContain(
        "no container engine answers",
      );
  });

  test("that stops halfway fails at its timeout", async () => {
    const engine = await engineThat((response) => response.writeHead(status).write('{"Sta'), 200);
    const error = await engine.api.listContainers().catch((error: unknown) => error);
    expect(engineProblem(engine, error)).toContain("no container engine answers");
  });
});

test("a container that has changed nothing has no files", async () => {
  const { api } = await engineThat((response) => response.end("null\n"));
  expect(await new ContainerFiles(api.getContainer("game"), "/").list().next()).toMatchObject({ done: true });
});

test("a probe's time runs from when the engine has started its process, not from the engine's first answer", async () => {
  const output = new PassThrough();
  const pids = [0, 0, 42];
  const inspect = async () => ({ Pid: pids.shift(), Running: !output.writableEnded, ExitCode: 0 });
  const never = () => new Promise(() => {});
  const engine: any = {
    api: { getContainer: () => ({ exec: async () => ({ inspect }) }) },
    streams: { getContainer: () => ({ wait: never, logs: never }), getExec: () => ({ start: async () => output }) },
  };
  const container = new EngineContainer(engine, "game", { append() {}, bookmark: `${temporaryFolder()}/mark` });
  let unasked: number[] | undefined;
  const begin = () => void ((unasked = [...pids]), output.end());
  expect(await container.probe(["true"], { signal: new AbortController().signal, begin })).toEqual({ code: 0 });
  expect(unasked).toEqual([]);
});

test("a kill for memory explains one exit, and only one that follows it closely", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let count = 7;
  const kills = new MemoryKills(() => count);
  kills.watch();
  expect(kills.claim(Date.now())).toBe(false);

  vi.advanceTimersByTime(10_500);
  count++;
  const killedAt = Date.now();
  // The engine was away for a minute.
  vi.advanceTimersByTime(60_000);
  const exits = [killedAt - 2000, killedAt + 30_000, killedAt + 100, killedAt + 200];
  expect(exits.map((at) => kills.claim(at))).toEqual([false, false, true, false]);
});

test.each([
  [["write /var/lib/docker/tmp/GetImageBlob1: no space left on device"], "disk is full"],
  [['Get "https://example.com/v2/": x509: certificate signed by unknown authority'], "does not trust the registry"],
  [["no matching manifest for linux/amd64 in the manifest list entries"], "not built for this host's processor"],
  [["writing blob: happened during read: unexpected EOF"], "failed or broke off"],
  [["reading manifest 1 in example.com/timeout: manifest unknown"], "check its name and its tag"],
  [["unauthorized", "toomanyrequests: slow down", "denied"], "limits how often this login may pull"],
  [["unauthorized", "denied"], "check the name, and the logins"],
  [["something new"], "(something new): try `docker pull` on this host"],
])("a pull that fails with %j", (problems, remedy) => {
  const tries = problems.map((problem) => ({ image: "example.com/timeout:1", problem, hadLogin: true }));
  expect(explainPulls(tries)).toContain(remedy);
});
