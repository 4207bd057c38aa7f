import { Option, type Command } from "commander";
import { flag, withFlags } from "../run/parsers.js";
import { registerExplainCommands } from "./explain-commands.js";
import { registerBuildCommands, registerFileCommands } from "./file-commands.js";
import { clientCommand, examples, lazily, PLAIN_HELP, timeoutOption, truthOption } from "./define.js";
import { withMatchOptions } from "./match-options.js";
import {
  duration,
  durationWithUnit,
  keyAndValue,
  repeated,
  wholeNumber,
  ignoringClusterOptions,
  outputOption,
} from "./options.js";
import { registerRolloutCommands } from "./rollout-commands.js";

const KINDS_HELP = `
Kinds: fleet (flt), gameserverset (gss), gameserver (gs), fleetautoscaler (fas), analysistemplate (at),
analysisrun (ar), match, host, shard, namespace (ns), secret, configmap (cm), event (ev),
gameserverallocationpolicy (gsap)`;

/** Only flags and help are loaded here. Each command's body is imported when it runs. */
export function registerClientCommands(program: Command): void {
  program.configureHelp(PLAIN_HELP);
  registerWriteCommands(program.commandsGroup("Resources:"));
  registerReadCommands(program);
  registerRolloutCommands(program.commandsGroup("Releases and hosts:"));
  registerBuildCommands(program);
  registerHostCommands(program);
  registerExplainCommands(program.commandsGroup("Finding out why:"));
  registerFileCommands(program);
  program.commandsGroup("Commands:");
}

function withFiles(command: Command, areRequired: boolean): Command {
  const files = new Option("-f, --filename <file>", 'a YAML or JSON file, a folder of them, or "-" for standard input');
  return command
    .addOption(files.argParser(repeated).makeOptionMandatory(areRequired))
    .option("-R, --recursive", "read the folders inside a folder too");
}

function registerWriteCommands(program: Command): void {
  withFiles(clientCommand(program, "apply", "create or update resources from manifests"), true)
    .addOption(
      new Option("--dry-run [mode]", "change nothing, and say what would change; kubectl's modes all ask the cluster")
        .choices(["server", "client", "none"])
        .preset("server"),
    )
    .addHelpText("after", "\nEvery document is checked first. If any has a problem, nothing is changed.")
    .addHelpText("after", examples("apply -f fleet.yaml", "apply -f manifests/ --dry-run", "apply -f a.yaml -f b.yaml"))
    .action(lazily(async () => (await import("./apply.js")).apply));

  withFiles(ignoringClusterOptions(program.command("validate")).description("check manifests, without a cluster"), true)
    .addOption(outputOption())
    .addHelpText("after", examples("validate -f fleet.yaml", "validate -R -f manifests/ -o json"))
    .action(lazily(async () => (await import("./validate.js")).validate));

  withFiles(clientCommand(program, "delete", "delete resources, and wait until they are gone"), false)
    .argument("[object...]", "KIND NAME, or KIND/NAME")
    .option("-l, --selector <labels>", "all of the kind that have these labels")
    .option("--all", "all of the kind in the namespace")
    .addOption(new Option("--drain", "let the matches of a fleet or of servers finish first").conflicts("force"))
    .option("--force", "end matches now")
    .option("--ignore-not-found", "succeed if it does not exist")
    .addOption(truthOption("--wait", "wait until it is gone"))
    .addOption(timeoutOption())
    .addHelpText(
      "after",
      "\nWith matches in play it is refused, unless --drain or --force says what to do, or their servers are named.",
    )
    .addHelpText("after", examples("delete fleet arena --drain", "delete -f fleet.yaml", "delete gs -l mode=test"))
    .action(lazily(async () => (await import("./delete.js")).deleteObjects));

  clientCommand(program, "scale", "set the size of a fleet; matches are never ended")
    .argument("<object...>", "fleet NAME, or gameserverset NAME")
    .requiredOption("--replicas <count>", "servers in all, those in matches included", wholeNumber)
    .addHelpText("after", examples("scale fleet arena --replicas 20"))
    .action(lazily(async () => (await import("./scale.js")).scale));

  withFlags(clientCommand(program, "allocate", "take a Ready server from a fleet"), [
    flag("--latencies <json>", 'try regions by the players\' milliseconds: {"ann": {"eu": 25, "us": 110}}'),
    flag("--max-latency-ms <ms>", "leave out a region where a player has more").argParser(wholeNumber),
    flag("--multi-cluster", "ask the clusters that allocation policies name"),
    flag("--policy-selector <key=value>", "the same, but only policies with this label (repeatable)").argParser(
      keyAndValue,
    ),
  ])
    .argument("[fleet...]", "the fleet's name; without one, --selector and --latencies search every fleet")
    .option("--request-id <id>", "a repeat with the same id gets the same server")
    .option("--wait <seconds>", "wait this long if no server is Ready", duration)
    .option("--wait-loaded <seconds>", "then wait this long until the game says that it has loaded", duration)
    .option("--preview", "take a server of the release that is being previewed")
    .option("-l, --selector <key=value>", "only a server with this label (repeatable)", keyAndValue)
    .option("--label <key=value>", "put this label on the server (repeatable)", keyAndValue)
    .option("--annotation <key=value>", "put this annotation on the server (repeatable)", keyAndValue)
    .addHelpText("after", "\nExits with 1 if there is no server.")
    .addHelpText("after", examples("allocate arena", "allocate arena --request-id match-42 --wait 30 -o json"))
    .action(lazily(async () => (await import("./allocate.js")).allocate));

  clientCommand(program, "end", "end a running match, and shut its server down")
    .argument("<match...>", 'a name from "stadion get matches"')
    .addHelpText("after", examples("end arena-x7k2p-9fq3w-mjs4v0ab"))
    .action(lazily(async () => (await import("./end.js")).end));
}

function registerReadCommands(program: Command): void {
  withMatchOptions(clientCommand(program, "get", "list resources, or print one"))
    .argument("<object...>", 'KIND [NAME], KIND/NAME, several kinds with commas, or "all"')
    .option("-l, --selector <labels>", "only those with these labels: a=b, a!=b, a in (b,c)")
    .option("--field-selector <fields>", "only those with these fields: status.state=Ready")
    .option("-A, --all-namespaces", "in every namespace")
    .option("-w, --watch", "then print each change, until Ctrl-C")
    .option("--show-labels", "add a column of labels")
    .option("--no-headers", "leave out the header line")
    .addHelpText("after", KINDS_HELP)
    .addHelpText(
      "after",
      examples(
        "get fleets",
        "get gs -l agones.dev/fleet=arena -w",
        "get fleet arena -o yaml",
        "get matches --outcome Crashed --since 24h",
      ),
    )
    .action(lazily(async () => (await import("./get.js")).get));

  clientCommand(program, "describe", "show a resource, what it waits for, and its events")
    .argument("<object...>", "KIND [NAME], or KIND/NAME")
    .option("-l, --selector <labels>", "only those with these labels")
    .addHelpText("after", KINDS_HELP)
    .addHelpText("after", examples("describe fleet arena", "describe gs arena-x7k2p-9qmzt"))
    .action(lazily(async () => (await import("./describe.js")).describe));

  clientCommand(program, "events", "list recent events, oldest first")
    .argument("[object...]", "only those about KIND NAME")
    .option("--for <kind/name>", "the same, as kubectl writes it")
    .option("--warnings", "only warnings")
    .option("-A, --all-namespaces", "in every namespace")
    .option("-w, --watch", "then print each new one, until Ctrl-C")
    .addHelpText("after", examples("events --warnings", "events fleet arena -w"))
    .action(lazily(async () => (await import("./events.js")).events));
}

function registerHostCommands(program: Command): void {
  const hostCommand = (name: string, description: string): Command =>
    clientCommand(program, name, description).argument("<host...>", 'a name from "stadion get hosts"');

  hostCommand("cordon", "start no more servers on a host")
    .addHelpText("after", examples("cordon eu-7"))
    .action(lazily(async () => (await import("./hosts.js")).cordon));

  hostCommand("uncordon", "end a host's cordon or drain")
    .addHelpText("after", examples("uncordon eu-7"))
    .action(lazily(async () => (await import("./hosts.js")).uncordon));

  hostCommand("drain", "move a host's free servers away, and let its matches finish with no new players")
    .option("--deadline <duration>", "end the matches that still run after this long", durationWithUnit)
    .option("--wait", "wait until the host is empty")
    .addOption(timeoutOption())
    .addHelpText("after", examples("drain eu-7 --wait --timeout 2h", "drain eu-7 --deadline 30m --wait"))
    .action(lazily(async () => (await import("./hosts.js")).drain));

  hostCommand("retire", "drain a host, stop its agent, delete it and revoke its credential; no match is ended")
    .addOption(timeoutOption())
    .addHelpText("after", examples("retire eu-7", "retire eu-7 --timeout 2h"))
    .action(lazily(async () => (await import("./retire.js")).retire));
}
