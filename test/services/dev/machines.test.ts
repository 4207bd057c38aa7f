import { expect, onTestFinished, test } from "vitest";
import { loadIdentity } from "../../../services/dev/identity.js";
import { LocalMachines } from "../../../services/dev/machines.js";
import type { DevOptions } from "../../../services/dev/options.js";
import { ProviderRefusal } from "../../../services/gateway/host-pools/provider.js";
import { webhookProvider } from "../../../services/gateway/host-pools/webhook.js";
import { hostSettings } from "../../../services/host/agent/host-settings.js";
import type { Lifetime } from "../../../services/lib/system/lifetime.js";
import { temporaryFolder } from "../../support/folder.js";

test("dev has up to 50 local machines, and each has its share of every port range", async () => {
  const portRange = [
    ["default", [50_000, 50_009]],
    ["voice", [50_010, 50_019]],
  ];
  const options = { data: temporaryFolder(), servers: 1, freePorts: true, runtime: "process", portRange } as DevOptions;
  const identity = await loadIdentity(options, [[50_000, 56_000]]);
  const hosts = [hostSettings(options, "host-0", options.data, true)];
  const machines = new LocalMachines(options, { identity, hosts, start: async () => {}, stop: async () => {} });
  const provider = webhookProvider("eu", await machines.listen({ atEnd: onTestFinished } as unknown as Lifetime));
  const create = (index: number) =>
    provider.create({ name: `eu-${index}`, host: { labels: {}, cpu: 1, memory: "1Gi" }, environment: {} });

  for (let index = 0; index < 50; index++) await create(index);
  expect(machines.agents[1]!.hosts[0]!.portRanges).toEqual({ default: [50_120, 50_169], voice: [50_170, 50_219] });
  const refusal = await create(50).catch((error: Error) => error);
  expect([refusal instanceof ProviderRefusal, refusal?.message]).toEqual([true, expect.stringContaining("at most 50")]);
  expect(await provider.list()).toHaveLength(50);
});
