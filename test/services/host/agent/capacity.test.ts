import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import path from "node:path";
import { expect, test } from "vitest";
import { hostSettings, type HostOptions } from "../../../../services/host/agent/host-settings.js";
import { machineCapacity } from "../../../../services/host/agent/machine-capacity.js";
import { temporaryFolder } from "../../../support/folder.js";

const whole = { cpuMillis: 1000 * availableParallelism(), memoryBytes: totalmem() };
const limited = { cpuMillis: 500, memoryBytes: 100_000_000 };

test.each<[string, string, Record<string, string>, object]>([
  ["no cgroup", "", {}, whole],
  ["no limit", "0::/a", { "a/cpu.max": "max 100000", "a/memory.max": "max" }, whole],
  ["more than the machine", "0::/", { "cpu.max": "900000000 100000", "memory.max": "9e18" }, whole],
  [
    "a limit above it",
    "0::/a/b",
    { "a/cpu.max": "50000 100000", "a/memory.max": "100000000", "a/b/memory.max": "max" },
    limited,
  ],
  [
    "version 1, in a container that sees only its own folder",
    "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/",
    { "cpu/cpu.cfs_quota_us": "25000", "cpu/cpu.cfs_period_us": "50000", "memory/memory.limit_in_bytes": "100000000" },
    limited,
  ],
  ["version 1 with no quota", "1:cpu:/", { "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000" }, whole],
])("the capacity with %s", (_what, cgroup, files, capacity) => {
  const root = temporaryFolder();
  const inCgroups = Object.entries(files).map(([file, text]) => [`sys/fs/cgroup/${file}`, text] as const);
  for (const [file, text] of [["proc/self/cgroup", cgroup] as const, ...inCgroups]) {
    mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
    writeFileSync(path.join(root, file), `${text}\n`);
  }
  expect(machineCapacity(root)).toEqual(capacity);
});

test("an agent offers the machine's unless a flag says otherwise, and dev and simulated hosts have no limit", () => {
  const capacity = (options: Partial<HostOptions>, dev = false) =>
    hostSettings({ runtime: "process", publicAddress: "", logLevel: "", ...options }, "", "", dev).capacity;
  expect(capacity({})).toEqual(machineCapacity());
  expect(capacity({ cpu: 64 })).toEqual({ ...machineCapacity(), cpuMillis: 64_000 });
  expect([capacity({}, true), capacity({ runtime: "simulated" })]).toEqual([{}, {}]);
});
