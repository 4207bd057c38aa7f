import { Option, type Command } from "commander";
import { flag } from "../run/parsers.js";
import { clientCommand, examples, lazily, truthOption } from "./define.js";
import { ignoringClusterOptions, wholeNumber, withClusterOptions } from "./options.js";

export function registerExplainCommands(program: Command): void {
  clientCommand(program, "why", "say why something waits or failed, and what to do next")
    .argument(
      "<object...>",
      "KIND NAME: a fleet, gameserverset, gameserver (also one that is gone), match, host, autoscaler or allocation policy (gsap)",
    )
    .addHelpText("after", examples("why fleet arena", "why gs arena-x7k2p-9qmzt", "why host eu-7"))
    .action(lazily(async () => (await import("./why.js")).why));

  withClusterOptions(
    program.command("logs").description("print the output of a game server or a match, also after it has ended"),
  )
    .argument("<server...>", 'a name from "stadion get gs" or "stadion get matches"')
    .option("-f, --follow", "go on until it ends")
    .option("-c, --container <name>", "a container other than the game's")
    .addOption(
      new Option("--tail <lines>", "begin this many lines before the end")
        .argParser(wholeNumber)
        .conflicts("tailBytes"),
    )
    .option("--tail-bytes <count>", "begin this many bytes before the end", wholeNumber)
    .addHelpText("after", examples("logs arena-x7k2p-9qmzt -f"))
    .action(lazily(async () => (await import("./logs.js")).logs));

  clientCommand(program, "top", "show the CPU and memory that hosts or game servers use now")
    .argument("<object...>", "hosts or gameservers, and perhaps a NAME")
    .addOption(flag("--fleet <name>", "only the servers of this fleet"))
    .addOption(flag("--host <name>", "only the servers on this host"))
    .addOption(flag("--sort-by <resource>", "put the largest users first").choices(["cpu", "memory"]))
    .option("-A, --all-namespaces", "in every namespace")
    .addHelpText("after", examples("top hosts", "top gameservers --host eu-7 --sort-by cpu", "top gs --fleet arena"))
    .action(lazily(async () => (await import("./top.js")).top));

  clientCommand(program, "audit", "list who changed what, newest first")
    .argument("[object...]", 'only the entries about KIND, about KIND NAME, or about the "cluster"')
    .addOption(flag("--since <duration>", "only those since then: 90m, 24h, 7d, or an RFC 3339 time"))
    .addOption(flag("--limit <count>", "only the newest this many").argParser(wholeNumber))
    .option("-A, --all-namespaces", "in every namespace")
    .addHelpText("after", examples("audit --since 24h", "audit fleet arena", "audit credentials -o json"))
    .action(lazily(async () => (await import("./audit.js")).audit));

  clientCommand(program, "inspect", "follow the transitions of one actor's statechart")
    .argument(
      "<object...>",
      "KIND NAME: a fleet, pool, gameserverset, gameserver, host, shard, autoscaler or analysisrun",
    )
    .addOption(truthOption("--watch", "go on until the actor ends, or Ctrl-C"))
    .addHelpText("after", examples("inspect gs arena-x7k2p-9qmzt", "inspect fleet arena --watch=false -o yaml"))
    .action(lazily(async () => (await import("./inspect.js")).inspect));

  ignoringClusterOptions(program.command("chart"))
    .description("print an actor's statechart, without a cluster")
    .argument("<actor>", "fleet, pool, gameserverset, gameserver, host, ticket, fleetautoscaler, analysisrun or shard")
    .addOption(new Option("--format <format>", "how to write it").choices(["mermaid", "json"]).default("mermaid"))
    .addHelpText("after", examples("chart gameserver", "chart fleet --format json"))
    .action(lazily(async () => (await import("./chart.js")).chart));
}
