import { Option, type Command } from "commander";
import { resourceName, several } from "../run/parsers.js";
import type { CreateCredentialOptions } from "./credential.js";
import { lazily } from "./define.js";
import { outputOption, withClusterOptions } from "./options.js";

export function registerCredentialCommands(program: Command): void {
  const credential = program.command("credential").description("create, list, confirm and revoke credentials");
  withClusterOptions(credential.command("create"))
    .description("make a credential and print its token, which is shown only this once")
    .argument("<name>", "a name for it", resourceName)
    .addOption(
      new Option("--role <role>", "what its holder may do; join lets a machine become a host")
        .choices(["admin", "deployer", "viewer", "allocator", "matchmaker", "join"])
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
      // STADION_NAMESPACE is the admin's own default, so only -n limits the credential.
      const namespace = command.getOptionValueSource("namespace") === "cli" ? options.namespace : undefined;
      await (await import("./credential.js")).createCredential(name, { ...options, namespace });
    });
  withClusterOptions(credential.command("list"))
    .description("list the credentials, hosts' own included")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./credential.js")).listCredentials));
  withClusterOptions(credential.command("confirm"))
    .description("turn on credentials that a restore has turned off")
    .argument("[names...]", "those that `stadion credential list` shows as unconfirmed")
    .option("--all", "every one that is unconfirmed")
    .addOption(outputOption())
    .action(lazily(async () => (await import("./credential.js")).confirm));
  withClusterOptions(credential.command("revoke"))
    .description("end a credential, also on connections that are open")
    .argument("<name>", "as `stadion credential list` shows it")
    .action(lazily(async () => (await import("./credential.js")).revoke));
}
