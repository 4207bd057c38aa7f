import path from "node:path";
import { packageRoot } from "../../../services/lib/system/index.js";
import { startDev } from "../../support/dev.js";
import { clientCaller, closedLoop, secondsTaken } from "../load.js";
import { cpuSeconds, findProcesses, folderBytes, residentBytes, sum } from "../processes.js";
import { benchFleet, onStage, type Bench } from "../stage.js";

const EXAMPLE_GAME = `${process.execPath} ${path.join(packageRoot, "deploy/example-game/server.js")}`;

export async function idle({ servers, hosts, report, repeat }: Bench): Promise<void> {
  await repeat(async () => {
    const starting = startDev({ runtime: "simulated" });
    report.add("start of dev on an empty folder", await secondsTaken(() => starting), "s");
    await (await starting).stop();
  });
  await onStage({ hosts }, async (stage) => {
    await stage.bringUp(benchFleet("bench", servers));
    // The collector is still tidying up after the start of the servers.
    await stage.idleCpuPercent();
    const name = `idle CPU with ${servers} servers on ${hosts} hosts, of one core`;
    await repeat(async () => void report.add(name, await stage.idleCpuPercent(), "%"));
  });
}

export const keeper = ({ games, report, repeat }: Bench) =>
  repeat(() =>
    onStage({ runtime: "process", ports: games + 10, images: { "*": EXAMPLE_GAME } }, async (stage) => {
      const megabytesWith = async (count: number) => {
        await stage.bringUp(benchFleet("games", count));
        const keepers = findProcesses("keeper", stage.dev.dir);
        if (keepers.length === 0) throw new Error("no keeper is running");
        return report.add(`the keeper with ${count} real games`, sum(keepers.map(residentBytes)) / 1e6, "MB");
      };
      const [one, all] = [await megabytesWith(1), await megabytesWith(games + 1)];
      report.add("  for each further game", (1000 * (all - one)) / games, "KB");
    }),
  );

/** What each kind of process needs, in the shape of a production cluster: the inputs of a capacity model. */
export const costs = ({ large, servers, hosts, callers, report, repeat }: Bench) =>
  repeat(() =>
    onStage({ hosts, servers: 2, args: ["--gateways", "1"] }, async (stage) => {
      const { dev } = stage;
      const pidOf = (wanted: string) => dev.endpoints.processes.find(({ name }) => name === wanted)!.pid;
      const parts = Object.entries({ gateway: "server-0", supervisor: "server-1", "NATS node": "nats-0" });

      const matches = benchFleet("matches", Math.ceil(servers / 10), { server: { lifetime: { allocatedSeconds: 1 } } });
      await stage.withFleets([matches], async () => {
        const call = clientCaller(stage.nats, "matches", { waitSeconds: 600 });
        const play = () => closedLoop(call, servers, callers);
        const journalBytes = () => folderBytes(path.join(dev.dir, "nats", "nats-0"));
        await play();
        const bytesBefore = journalBytes();
        const cpuBefore = parts.map(([, name]) => cpuSeconds(pidOf(name)));
        await play();
        for (const [at, [part, name]] of parts.entries()) {
          report.add(`${part}, CPU for each match`, (1e6 * (cpuSeconds(pidOf(name)) - cpuBefore[at]!)) / servers, "µs");
        }
        report.add("journal written for each match", (journalBytes() - bytesBefore) / 1000 / servers, "KB");
      });
      const kilobytesEach = (pid: number) => residentBytes(pid) / 1000 / large;
      await stage.bringUp(benchFleet("large", large));
      for (const [part, name] of parts)
        report.add(`${part}, all memory for each server`, kilobytesEach(pidOf(name)), "KB");
    }),
  );
