import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { waitForNatsCluster } from "../../../services/dev/nats-peers.js";
import { NATS_USERS } from "../../../services/lib/pki/index.js";
import { startCluster } from "../../support/cluster.js";

test("nodes are restarted while the leader misses one, a bounded number of times", async () => {
  const cluster = await startCluster();
  onTestFinished(cluster.stop);
  const { keys, authority, nodes } = JSON.parse(readFileSync(path.join(cluster.out, "cluster.json"), "utf8"));
  const servers = nodes.map(({ host, port }: any) => `${host}:${port}`);
  const system = { servers, tls: { ca: authority.cert }, user: NATS_USERS.system, pass: keys.systemPassword };
  const restart = vi.fn(async () => {});

  await waitForNatsCluster(system, 3, restart);
  expect(restart).not.toHaveBeenCalled();
  await expect(waitForNatsCluster(system, 4, restart, 10)).rejects.toThrow("did not form a cluster");
  expect(restart).toHaveBeenCalledTimes(2);
});
