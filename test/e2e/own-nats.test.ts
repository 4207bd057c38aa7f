import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../services/lib/system/index.js";
import { runStadion, spawnStadion } from "../support/command.js";
import { temporaryFolder } from "../support/folder.js";
import { startNats } from "../support/nats.js";
import { until } from "../support/wait.js";

test("a server set up by variables runs on a NATS of the user's, and warns of what can lose data", async () => {
  const [nats, out] = [await startNats(), temporaryFolder()];
  onTestFinished(nats.stop);
  expect((await runStadion(["init", "--out", out, "--nats", nats.address, "--shards", "2"])).code).toBe(0);
  const env = {
    STADION_CONFIG: `${out}/server`,
    STADION_NATS_USER: "mine",
    STADION_NATS_PASSWORD: "own-password",
    STADION_LISTEN: "127.0.0.1",
    STADION_ROLES: "supervisor",
    STADION_HTTP_PORT: String(await freePort()),
  };
  const server = spawnStadion(["server"], { env });
  onTestFinished(async () => void (await server.stop("SIGKILL")));
  await until(() => server.output().includes("the server is ready"), "it is ready");
  expect(server.output()).toContain("1 of the 3 replicas");
  expect(server.output()).toContain("sync_interval: always");
  expect(server.output()).not.toContain("own-password");
  expect((await server.stop()).code).toBe(0);
});
