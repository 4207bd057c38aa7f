import path from "node:path";
import { packageRoot } from "../../../services/system/index.js";
import { startDev } from "../../support/dev.js";
import { secondsTaken } from "../load.js";
import { findProcesses, residentBytes, sum } from "../processes.js";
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
