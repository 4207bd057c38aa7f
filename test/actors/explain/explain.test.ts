import { expect, test } from "vitest";
import { explainFailure } from "../../../actors/explain/failure.js";
import { explain, type Facts } from "../../../actors/explain/index.js";
import { HOST_SHORT_OF_DISK, SDK_LIMIT_REACHED, SDK_REFUSED_CALLER } from "../../../protocol/words.js";

const NOW = 1_000_000;
const server = { kind: "GameServer", namespace: "eu", name: "arena-1" } as const;

function factsOf(events: object[]): Facts {
  return {
    now: NOW,
    get: () => undefined,
    list: () => [],
    eventsAbout: () => events as any,
    outageOf: () => undefined,
  };
}

test("a server that is known only from its host's log is explained from it", () => {
  const lastLines = Array.from({ length: 12 }, (_, line) => `line ${line + 1}`).join("\r\n");
  const { causes } = explain(server, factsOf([]), { log: { lastLines, ending: "the server ended with code 3" } })!;
  expect(causes).toEqual([
    {
      code: "Ended",
      message: expect.stringContaining("the server ended with code 3"),
      lastLines: expect.stringMatching(/^line 3\n[^]*line 12$/),
      nextStep: expect.stringContaining('"stadion logs arena-1 -n eu"'),
    },
  ]);
});

test("of the servers that had one name the last is explained, by its failure and not by its removal", () => {
  const events = [
    { uid: "old", at: 1000, reason: "Error", message: "no such command" },
    { uid: "new", at: NOW - 30_000, reason: "Unhealthy", message: "the game stopped calling Health" },
    { uid: "new", at: NOW - 29_000, reason: "Shutdown", message: "it was deleted" },
  ];
  expect(explain(server, factsOf(events))).toMatchObject({
    summary: "GameServer arena-1 is gone. It ended 30s ago.",
    causes: [{ code: "ServerFailed", message: "It failed: the game stopped calling Health." }],
  });
});

test("without a trace there is no explanation", () => {
  expect(explain(server, factsOf([]))).toBeUndefined();
});

test("a crash on a host that was short of disk is not blamed on the game", () => {
  const reason = { code: "Crashed", message: `the game exited with code 1, while ${HOST_SHORT_OF_DISK}` };
  expect(explain(server, factsOf([]), { record: { reason } })!.causes).toMatchObject([{ code: "NotEnoughDisk" }]);
});

test("a game that exits with 0 at once is told the two usual causes", () => {
  const reason = { code: "Exited", message: "the game exited with code 0" };
  expect(explainFailure("It failed", { namespace: "default", server: "a", reason }, factsOf([]))).toMatchObject({
    code: "GameExits",
    nextStep: expect.stringMatching(/foreground.*stdin: true/),
  });
});

test("a server that has reached a limit of the SDK is not called well", () => {
  const hostNote = `a field is ignored; ${SDK_LIMIT_REACHED}: it may have 256 SDK connections`;
  const record: any = { ...server, state: "Allocated", data: { meta: {}, since: NOW, hostNote } };
  expect(
    explain(server, { ...factsOf([]), get: (kind) => (kind === "GameServer" ? record : undefined) })!.causes,
  ).toEqual([{ code: "SdkLimit", message: "The game reached an SDK limit: it may have 256 SDK connections." }]);
});

test("a game whose Ready may have been refused is told so", () => {
  const hostNote = `a field is ignored; ${SDK_REFUSED_CALLER} that hung up`;
  const record: any = { ...server, state: "Scheduled", data: { meta: {}, since: NOW - 60_000, hostNote } };
  expect(
    explain(server, { ...factsOf([]), get: (kind) => (kind === "GameServer" ? record : undefined) })!.causes,
  ).toEqual([
    {
      code: "NeverReady",
      message: expect.stringContaining("The SDK has refused a caller that hung up."),
      nextStep: expect.stringContaining("read the answer"),
    },
  ]);
});

test("the next step after a failed pull is the host's remedy, and not a look at the template", () => {
  const message = "cannot pull arena:1 (toomanyrequests: later): the registry limits this host: use a mirror";
  const failure = { namespace: "eu", server: "arena-1", reason: { code: "StartFailed", message } } as const;
  expect(explainFailure("It failed", failure, factsOf([]))).toEqual({
    code: "CannotStart",
    message: "It failed: cannot pull arena:1 (toomanyrequests: later): the registry limits this host.",
    nextStep: "Use a mirror.",
  });
});
