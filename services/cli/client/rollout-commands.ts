import { Option, type Command } from "commander";
import { clientCommand, examples, lazily, timeoutOption, truthOption } from "./define.js";
import { duration, wholeNumber } from "./options.js";

const STATUS_HELP = `
Exits with 0 when the revision has shipped, with 1 when it has failed or was replaced, and with 3 when the time is up.
With --watch=false it exits at once: with 1 if the revision has failed or was replaced, else with 0.`;

function numberOption(flag: string, description: string, variable: string): Option {
  return new Option(`${flag} <number>`, description).argParser(wholeNumber).env(variable);
}

export function registerRolloutCommands(program: Command): void {
  const rollout = program
    .command("rollout")
    .description("follow and steer a fleet's release")
    .addHelpText("after", "\nA verb that does not apply changes nothing, says why, and exits with 1.")
    .addHelpText("after", examples("rollout status arena", "rollout promote arena", "rollout undo arena --now"));
  const verb = (name: string, description: string, ...flags: string[]): Command =>
    clientCommand(rollout, name, description)
      .argument("<fleet...>", "the fleet's name")
      .addHelpText("after", examples(...["", ...flags].map((flag) => `rollout ${name} arena ${flag}`.trimEnd())));
  const verbOnRevision: typeof verb = (...args) =>
    verb(...args).addOption(
      numberOption("--expect-revision", "change nothing unless this revision is current", "STADION_EXPECT_REVISION"),
    );
  const verbAtGate: typeof verb = (...args) =>
    verbOnRevision(...args)
      .addOption(
        numberOption(
          "--expect-step",
          "change nothing unless status.currentStepIndex is this; it counts from 0",
          "STADION_EXPECT_STEP",
        ),
      )
      .addOption(
        new Option(
          "--expect-state <state>",
          "change nothing unless status.releaseState is this, such as AwaitingPromotion",
        ).env("STADION_EXPECT_STATE"),
      );
  const loadVerbs = (): Promise<typeof import("./rollout.js")> => import("./rollout.js");

  verb("status", "show the release's progress until it ends", "--timeout 10m", "--until-paused")
    .addOption(numberOption("--revision", "the revision to follow, else the current one", "STADION_REVISION"))
    .addOption(truthOption("--watch", "wait for the release to end"))
    .addOption(timeoutOption())
    .option("--until-paused", "also exit with 0 when the release pauses, as it does for promotion")
    .addHelpText("after", STATUS_HELP)
    .action(lazily(async () => (await import("./rollout-status.js")).status));

  verb("history", "list the revisions that undo can return to", "-o yaml").action(
    lazily(async () => (await import("./rollout-history.js")).history),
  );

  verbAtGate("promote", "end the present pause, or skip a canary step", "--full")
    .option("--full", "skip every remaining pause, step and analysis")
    .action(lazily(async () => (await loadVerbs()).promote));

  verbOnRevision("abort", "send all new matches back to the stable revision").action(
    lazily(async () => (await loadVerbs()).abort),
  );

  verbAtGate("retry", "start an aborted release again").action(lazily(async () => (await loadVerbs()).retry));

  verb("pause", "halt the release; scaling goes on").action(lazily(async () => (await loadVerbs()).pause));

  verb("resume", "end a halt made by pause; passes no gate").action(lazily(async () => (await loadVerbs()).resume));

  verbAtGate("undo", "return to an earlier revision", "--to-revision 3", "--now")
    .option("--to-revision <number>", "the revision, else the last that was stable; never an aborted one", wholeNumber)
    .option("--now", "the emergency brake: skip all gates, and end the bad revision's free servers at once")
    .action(lazily(async () => (await loadVerbs()).undo));

  verb("restart", "replace the free servers, with no new revision", "--in 2h")
    .option("--in <duration>", "begin after this long", duration)
    .action(lazily(async () => (await loadVerbs()).restart));
}
