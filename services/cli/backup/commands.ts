import { Option, type Command } from "commander";
import { examples, lazily } from "../client/define.js";
import { withClusterOptions } from "../client/options.js";
import { natsFlags, ownAccountFlags } from "../run/flags.js";
import { flag } from "../run/parsers.js";

export function registerBackupCommands(program: Command): void {
  program.commandsGroup("Backups:");
  withClusterOptions(program.command("backup"))
    .description("save every record of a running cluster, Secrets included")
    .argument("<file>", "where to write it; only its owner can read it")
    .action(lazily(async () => (await import("./backup.js")).backup));

  const restore = program
    .command("restore")
    .description("make a new journal from a backup; running matches are adopted")
    .argument("<file>", "what `stadion backup` wrote")
    .option("--config <dir>", "a production cluster: the server folder that `stadion init` made")
    .option("--data <dir>", "a dev cluster, running or not: its folder")
    .option("--kubeconfig <file>", "without those two: the cluster whose folder holds this file")
    .addOption(flag("--state-dir <dir>", "while no server runs: its state folder, if that is not in --config"))
    .option("--replace", "discard the journal that the cluster has")
    .addOption(
      new Option("--dry-run", "check the file, say what a restore would do, and change nothing").env("STADION_DRY_RUN"),
    )
    .addHelpText(
      "after",
      examples("restore monday.backup --config /etc/stadion/server", "restore dev.backup --replace"),
    )
    .action(lazily(async () => (await import("./restore.js")).restore));
  const salvage = program
    .command("salvage")
    .description("save what can still be read of a damaged journal, as a backup")
    .argument("<file>", "a new file; only its owner can read it")
    .option("--config <dir>", "a production cluster: the server folder that `stadion init` made")
    .option("--data <dir>", "a dev cluster, running or not: its folder")
    .option("--kubeconfig <file>", "without those two: the cluster whose folder holds this file")
    .action(lazily(async () => (await import("./salvage.js")).salvage));
  for (const command of [restore, salvage]) {
    for (const option of [...natsFlags(), ...ownAccountFlags()]) command.addOption(option);
  }
  program.commandsGroup("Commands:");
}
