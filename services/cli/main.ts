#!/usr/bin/env node
import { Command } from "commander";
import { messageOf } from "../../protocol/errors.js";
import { errorCode, packageVersion } from "../lib/system/index.js";
import { registerBackupCommands } from "./backup/commands.js";
import { printable } from "../lib/terminal/terminal.js";
import { registerClientCommands } from "./client/commands.js";
import { commandFirst } from "./client/options.js";
import { forgetSecretVariables, hideSecretFlags } from "./hide-secret-flags.js";
import { exitCodeOf } from "./exit-codes.js";
import { registerRunCommands } from "./run/commands.js";

hideSecretFlags();

const program = new Command("stadion")
  .description("Keeps fleets of dedicated game servers warm, and hands one to a matchmaker on request.")
  .version(packageVersion)
  .hook("preAction", forgetSecretVariables);

// Registering names commands and flags only. Each action imports its own code, so that a short command starts fast.
registerRunCommands(program);
registerClientCommands(program);
registerBackupCommands(program);

// `stadion get … | head` is no failure.
process.stdout.on("error", (error) => process.exit(errorCode(error) === "EPIPE" ? process.exitCode : 1));

try {
  await program.parseAsync(commandFirst(program, process.argv.slice(2)), { from: "user" });
} catch (error) {
  process.exitCode = exitCodeOf(error);
  // A pipe takes only so much at a time, and the exit would cut off the rest.
  await new Promise((resolve) => process.stdout.write("", resolve));
  // Exits outright: a command that failed half-way may have left a connection or a timer open.
  process.stderr.write(`error: ${printable(messageOf(error))}\n`, () => process.exit(exitCodeOf(error)));
}
