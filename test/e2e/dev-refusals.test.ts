import { once } from "node:events";
import { createServer } from "node:net";
import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { runStadion, type CommandResult } from "../support/command.js";
import { temporaryFolder, writeProgram } from "../support/folder.js";
import { useDev } from "../support/use-dev.js";

function expectOneMessage({ code, stdout, stderr }: CommandResult, message: RegExp): void {
  expect({ code, stdout, lines: stderr.trimEnd().split("\n") }).toEqual({
    code: 1,
    stdout: "",
    lines: [expect.stringMatching(message)],
  });
}

test("a missing or old nats-server gets one message, which names it", async () => {
  const folder = temporaryFolder();
  const devWith = (STADION_NATS_SERVER: string) =>
    runStadion(["dev", "--data", folder, "--free-ports"], { env: { STADION_NATS_SERVER } });
  expectOneMessage(await devWith(path.join(folder, "absent")), /STADION_NATS_SERVER is .*absent, which does not exist/);
  const old = writeProgram(path.join(folder, "old"), 'echo "nats-server: v2.9.10"');
  expectOneMessage(await devWith(old), /is nats-server 2\.9\.10, and Stadion needs 2\.10\.27 or newer/);
});

describe("on a folder that has a dev", () => {
  const dev = useDev({ runtime: "simulated" });
  const again = (...args: string[]) => runStadion(["dev", "--data", dev.dir, "--runtime", "simulated", ...args]);

  test("a second one gets one message, and the first goes on", async () => {
    const before = dev.endpoints;
    expectOneMessage(await again(), new RegExp(`another stadion dev \\(pid ${before.pid}\\) is already running`));
    expect(dev.endpoints).toEqual(before);
    expect((await fetch(`${before.http}/readyz`)).status).toBe(200);
  });

  test("a port in use gets one message, and so does a journal of another shape", async () => {
    const port = Number(new URL(dev.endpoints.api).port);
    await dev.interrupt();
    expectOneMessage(await again("--gateways", "1"), /--gateways 1 leaves no supervisor: give --servers 2/);
    const squatter = createServer().listen(port, "127.0.0.1");
    onTestFinished(() => void squatter.close());
    await once(squatter, "listening");
    expectOneMessage(await again(), new RegExp(`port ${port} .* is in use: stop what listens there, or`));
    expectOneMessage(await again("--servers", "3"), /holds the journal of a single server: give --servers 1/);
  });
});
