import { Option, type Command } from "commander";
import { clientCommand, examples, lazily } from "./define.js";

const containerOption = (): Option =>
  new Option("-c, --container <name>", "a container other than the game's").env("STADION_CONTAINER");

export function registerFileCommands(program: Command): void {
  clientCommand(program, "cp", "copy a file from a match or a game server, running or ended")
    .argument("<name:path>", "a match or a server, and a file in the game's working folder")
    .argument("<destination>", "a file, a folder, or - for standard output")
    .addOption(containerOption())
    .addHelpText("after", examples("cp arena-x7k2p-9qmzt:dumps/crash.dmp ."))
    .action(lazily(async () => (await import("./copy.js")).copy));

  clientCommand(program, "exec", "run a command beside a game, as its user and in its folder")
    .argument("<server>", 'a name from "stadion get gs"')
    .argument("<command...>", "after --, a program and its arguments")
    .addOption(containerOption())
    .addHelpText("after", examples("exec arena-x7k2p-9qmzt -- ls -l"))
    .action(lazily(async () => (await import("./exec.js")).exec));
}

export function registerBuildCommands(program: Command): void {
  const build = program.command("build").description("put builds in the cluster's store");
  clientCommand(build, "push", "store a build for one namespace, and print its digest")
    .argument("<dir|archive>", "a folder, or a .tar, .tar.gz or .zip")
    .addHelpText(
      "after",
      "\nGive the digest as spec.artifact.sha256, with no url. A build that is there already is not sent again.",
    )
    .addHelpText("after", examples("build push out/server", "build push arena.tar.gz -n eu -o json"))
    .action(lazily(async () => (await import("./push.js")).push));
}
