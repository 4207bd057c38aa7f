import type { Command } from "commander";
import { registerCredentialCommands } from "../client/credential-commands.js";
import { lazily } from "../client/define.js";
import { agentFlags, devFlags, initFlags, serverFlags } from "./flags.js";
import { withFlags } from "./parsers.js";

export function registerRunCommands(program: Command): void {
  program.commandsGroup("Run a cluster:");
  withFlags(program.command("dev"), devFlags())
    .description("run a whole cluster on this machine, until Ctrl-C")
    .action(lazily(async () => (await import("../../dev/dev.js")).runDev));
  withFlags(program.command("init"), initFlags())
    .description("make a production cluster's certificates, configuration and admin kubeconfig")
    .action(lazily(async () => (await import("./init.js")).init));
  withFlags(program.command("server"), serverFlags())
    .description("run a supervisor and a gateway")
    .action(lazily(async () => (await import("../../server/run-server.js")).runServer));
  withFlags(program.command("agent"), agentFlags())
    .description("make this machine a host for game servers")
    .action(lazily(async () => (await import("../../host/agent/run-agent.js")).runAgent));
  registerCredentialCommands(program);
  program.commandsGroup("Commands:");
}
