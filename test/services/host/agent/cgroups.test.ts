/** Version 2 and other machines' layouts, as folder trees. The kernel's part is in keeper/process/cgroups.slow.test.ts. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { defaultGameServerSpec } from "../../../../protocol/resources/index.js";
import { prepareCgroups } from "../../../../services/host/agent/find-cgroups.js";
import { limitsOf } from "../../../../services/host/keeper/cgroups/server-cgroups.js";
import { ownCgroup } from "../../../../services/host/agent/own-cgroup.js";
import { Cgroup } from "../../../../services/host/keeper/index.js";
import { packageRoot } from "../../../../services/lib/system/index.js";
import { temporaryFolder, writeProgram } from "../../../support/folder.js";
import { specWith } from "../../../support/lone-host.js";

const UNIFIED = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
const UNIT = "/system.slice/stadion-agent.service";
const SHIPPED = readFileSync(path.join(packageRoot, "deploy/systemd/stadion-agent.service"), "utf8").replaceAll(
  "'",
  "",
);

function tree(files: Record<string, string>): string {
  const root = temporaryFolder();
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
    writeFileSync(path.join(root, file), text);
  }
  return root;
}

function underSystemd(own: string, settings: string, controllers = "cpu io memory pids\n") {
  const unit = `sys/fs/cgroup${UNIT}`;
  const root = tree({
    "proc/self/cgroup": `0::${own}\n`,
    "proc/self/mountinfo": UNIFIED,
    "run/systemd/system/any": "",
    [`${unit}/cgroup.controllers`]: controllers,
    [`${unit}/cgroup.type`]: "domain\n",
    [`${unit}/cgroup.subtree_control`]: "",
  });
  writeProgram(path.join(root, "bin/systemctl"), `echo '${settings}'`);
  vi.stubEnv("PATH", path.join(root, "bin"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const passedDown = () => readFileSync(path.join(root, unit, "cgroup.subtree_control"), "utf8");
  return { prepared: prepareCgroups("/data", root), unit: path.join(root, unit), passedDown };
}

test.each([
  ["in the subgroup that systemd 254 gives it", `${UNIT}/stadion-agent`, false],
  ["in the unit's own cgroup, under an earlier systemd", UNIT, true],
  ["that has moved itself before", `${UNIT}/stadion-own`, true],
])("an agent %s divides its unit's cgroup", async (_where, own, mayLapse) => {
  const { prepared, unit, passedDown } = underSystemd(own, SHIPPED);
  expect(await prepared).toMatchObject({ base: { version: 2, cpu: unit, memory: unit }, mayLapse });
  expect(passedDown()).toBe("+cpu +memory");
});

test.each([
  ["Delegate=no", "cpu memory\n", "stadion-agent.service, does not have Delegate=yes"],
  ["Delegate=yes\nKillMode=process", "cpu memory\n", "lacks the DelegateSubgroup= and ExecStopPost= lines"],
  ["Delegate=yes", "cpuset memory pids\n", "no controller for cpu"],
])("with %j and %j it changes nothing, and says why", async (settings, controllers, why) => {
  const { prepared, passedDown } = underSystemd(UNIT, settings, controllers);
  await expect(prepared).rejects.toThrow(why);
  expect(passedDown()).toBe("");
});

test("version 1 is found where it is mounted, in a container too, and nothing where memory is off", () => {
  const mount = (names: string) => `1 2 0:3 /docker/a /sys/fs/cgroup/${names} rw - cgroup cgroup rw,${names}\n`;
  const mountinfo = mount("cpuset") + mount("cpu,cpuacct") + mount("memory") + UNIFIED;
  const cpuOnly = "2:cpu,cpuacct:/docker/a/b\n0::/\n";
  const root = tree({
    "proc/self/cgroup": `3:memory:/docker/a\n${cpuOnly}`,
    "proc/self/mountinfo": mountinfo,
  });
  const [cpu, memory] = ["cpu,cpuacct/b", "memory"].map((each) => path.join(root, "sys/fs/cgroup", each));
  expect(ownCgroup(root)).toEqual({ version: 1, cpu, cpuacct: cpu, memory });
  expect(ownCgroup(tree({ "proc/self/cgroup": cpuOnly, "proc/self/mountinfo": mountinfo }))).toBeUndefined();
});

test("version 2 is given Kubernetes' numbers, and its counters are read", () => {
  const settings = ["cpu.weight", "cpu.max", "memory.max", "memory.swap.max", "memory.oom.group"];
  const folder = tree({
    ...Object.fromEntries(settings.map((file) => [file, ""])),
    "cpu.stat": "usage_usec 5000\nuser_usec 4000\nnr_periods 20\nnr_throttled 5\n",
    "memory.current": "9000\n",
    "memory.stat": "anon 5000\nactive_file 1000\ninactive_file 3000\n",
    "memory.events": "max 0\noom 0\noom_kill 1\noom_group_kill 0\n",
  });
  const cgroup = new Cgroup({ version: 2, cpu: folder, cpuacct: folder, memory: folder });
  expect(cgroup.hasMemoryLimit()).toBe(false);
  cgroup.limit({ cpuRequestMillis: 1000, cpuLimitMillis: 1500, memoryLimitBytes: 4096 });
  const written = settings.map((file) => readFileSync(path.join(folder, file), "utf8"));
  expect(written).toEqual(["39", "150000 100000", "4096", "0", "1"]);
  expect(cgroup.hasMemoryLimit()).toBe(true);
  expect(cgroup.counters()).toMatchObject({
    cpuMicroseconds: 5000,
    memoryBytes: 6000,
    periods: { all: 20, throttled: 5 },
  });
  expect([cgroup.hasOomKills(), cgroup.hasMetMemoryLimit()]).toEqual([true, false]);
});

test("a limit stands in for a request, and what the Pod requests beyond its containers is the game's", () => {
  const initContainers = [
    { name: "side", image: "a", restartPolicy: "Always", resources: { limits: { cpu: "100m" } } },
  ];
  const resources = { requests: { cpu: "1" }, limits: { cpu: "2", memory: "1Ki" } };
  const spec = defaultGameServerSpec(specWith({}, { initContainers, resources }));
  expect(limitsOf({ spec }, "game")).toEqual({ cpuRequestMillis: 900, cpuLimitMillis: 2000, memoryLimitBytes: 1024 });
  expect(limitsOf({ spec }, "side")).toEqual({ cpuRequestMillis: 100, cpuLimitMillis: 100, memoryLimitBytes: 1024 });
});
