import { Option, type Command } from "commander";
import type { DevOptions } from "../../dev/options.js";
import type { AgentFlags } from "../../host/agent/run-agent.js";
import type { InitOptions } from "../../server/init.js";
import type { ServerOptions } from "../../server/run-server.js";
import { outputOption, withClusterOptions, type ClientOptions } from "../client/index.js";
import type { CreateCredentialOptions } from "../client/credential.js";
import { resourceName, several, withFlags } from "./parsers.js";
import { agentFlags, devFlags, initFlags, serverFlags } from "./flags.js";

function registerCredentialCommands(program: Command): void {
  const credential = program.command("credential").description("create, list and revoke credentials");
  withClusterOptions(credential.command("create"))
    .description("make a credential and print its token, which is shown only this once")
    .argument("<name>", "a name for it", resourceName)
    .addOption(
      new Option("--role <role>", "what its holder may do; join lets a machine become a host")
        .choices(["admin", "viewer", "allocator", "join"])
        .makeOptionMandatory(),
    )
    .addOption(
      new Option("--namespaces <names>", "limit it to these namespaces, as -n does to one").argParser(several(String)),
    )
    .option("--expires <duration>", "such as 90m, 12h or 30d; by default never, and 24h for the role join")
    .addOption(
      new Option("-o, --output <format>", "what to print").choices(["token", "kubeconfig", "json"]).default("token"),
    )
    .action(async (name: string, options: CreateCredentialOptions, command: Command) => {
      // STADION_NAMESPACE is a habit of the admin's shell, not a limit meant for the credential.
      const namespace = command.getOptionValueSource("namespace") === "cli" ? options.namespace : undefined;
      await (await import("../client/credential.js")).createCredential(name, { ...options, namespace });
    });
  withClusterOptions(credential.command("list"))
    .description("list the credentials, hosts' own included")
    .addOption(outputOption())
    .action(async (options: ClientOptions) => (await import("../client/credential.js")).listCredentials(options));
  withClusterOptions(credential.command("revoke"))
    .description("end a credential, also on connections that are open")
    .argument("<name>", "as `stadion credential list` shows it")
    .action(async (name: string, options: ClientOptions) =>
      (await import("../client/credential.js")).revoke(name, options),
    );
}

export function registerClusterCommands(program: Command): void {
  program.commandsGroup("Run a cluster:");
  withFlags(program.command("dev"), devFlags())
    .description("run a whole cluster on this machine, until Ctrl-C")
    .action(async (options: DevOptions) => (await import("../../dev/dev.js")).runDev(options));
  withFlags(program.command("init"), initFlags())
    .description("make a production cluster's certificates, configuration and admin kubeconfig")
    .action(async (options: InitOptions) => (await import("../../server/init.js")).runInit(options));
  withFlags(program.command("server"), serverFlags())
    .description("run a supervisor and a gateway")
    .action(async (options: ServerOptions) => (await import("../../server/run-server.js")).runServer(options));
  withFlags(program.command("agent"), agentFlags())
    .description("make this machine a host for game servers")
    .action(async (options: AgentFlags) => (await import("../../host/agent/run-agent.js")).runAgent(options));
  registerCredentialCommands(program);
  program.commandsGroup("Commands:");
}
