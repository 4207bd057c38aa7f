/** loaded-is-true and empty-is-empty, judged by the commands that ran, the answers and a watch. */
import type { RecordOf } from "../../../protocol/records/index.js";
import type { World } from "../../support/world.js";
import { NO_SDK } from "../fleets.js";
import { ensure } from "../promises.js";
import { guestsOf } from "./servers.js";
import { watch } from "./watch.js";

const EMPTY_MS = NO_SDK.probe.endWhenEmptySeconds * 1000;

export class NoSdkChecks {
  /** By guest. */
  private readonly commands = new Map<string | undefined, "is running" | "succeeded" | "failed">();
  /** By server: when its last command ended. Infinity while one runs. */
  private readonly idleSince = new Map<string, number>();
  /** When a watch first showed a server with that match, or with that many guests. */
  private readonly seenAt = new Map<string, number>();

  constructor(private readonly world: World) {
    watch(world, "GameServer", (is, was) => {
      if (!is?.data.players?.capacity) return;
      const sinceAllocation = this.ageOf(`${is.name} with ${guestsOf(is.data).length} guests`);
      const sinceStart = this.ageOf(`${is.name} in match ${is.data.match?.id ?? is.data.lastMatchId}`);
      if (is.data.reason?.code === "MatchEmpty" && !was?.data.reason) this.onEmptyEnd(is, sinceAllocation, sinceStart);
    });
  }

  /** Call the result when the command has ended. */
  onCommand(server: string, guest: string | undefined): (hasSucceeded: boolean) => void {
    ensure(guest && !this.commands.has(guest), "loaded-is-true", `${server} ran a command again, or for nobody`);
    this.commands.set(guest, "is running");
    this.idleSince.set(server, Infinity);
    return (hasSucceeded) => {
      this.commands.set(guest, hasSucceeded ? "succeeded" : "failed");
      this.idleSince.set(server, this.world.clock.now());
    };
  }

  onAnswer(guest: string, loaded: boolean | undefined): void {
    const command = this.commands.get(guest) ?? "has not begun";
    ensure(
      !loaded || command === "succeeded",
      "loaded-is-true",
      `${guest} was told loaded, and its command ${command}`,
    );
  }

  /** For a request that was repeated once all was quiet, while its match ran. */
  onAnswerAtRest(guest: string, loaded: boolean | undefined): void {
    const command = this.commands.get(guest);
    ensure(command, "loaded-is-true", `no command ran for ${guest}`);
    ensure(
      loaded || command === "failed",
      "loaded-is-true",
      `${guest} was told not loaded, and its command ${command}`,
    );
  }

  private ageOf(sight: string): number {
    const now = this.world.clock.now();
    if (!this.seenAt.has(sight)) this.seenAt.set(sight, now);
    return now - this.seenAt.get(sight)!;
  }

  private onEmptyEnd({ name }: RecordOf<"GameServer">, sinceAllocation: number, sinceStart: number): void {
    const sinceCommand = this.world.clock.now() - (this.idleSince.get(name) ?? 0);
    const ages = { "its last allocation": sinceAllocation, "it began": sinceStart, "its last command": sinceCommand };
    for (const [what, age] of Object.entries(ages))
      ensure(age >= EMPTY_MS, "empty-is-empty", `the match on ${name} was ended as empty ${age} ms after ${what}`);
  }
}
