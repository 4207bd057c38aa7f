/** retry-is-safe and says-why, judged by the answers that matchmakers got. */
import { isDeepStrictEqual } from "node:util";
import { ensure } from "../promises.js";
import type { ServerChecks } from "./servers.js";

export class AnswerChecks {
  private readonly grants = new Map<string, any>();

  constructor(private readonly servers: ServerChecks) {}

  isGranted(guest: string): boolean {
    return this.grants.has(guest);
  }

  /** Call it as a request is sent. It returns the check of that request's answer. */
  expect(guest: string): (answer: any) => void {
    // A request that is sent before the grant has arrived may have been refused before it was made.
    const wasGranted = this.isGranted(guest);
    return (answer) => {
      if (answer.error) {
        const { code, message } = answer.error;
        if (code !== "Busy" && code !== "Unavailable") throw new Error(`${guest} failed with ${code}: ${message}`);
        return ensure(message, "says-why", `${guest} was told ${code} with no message`);
      }
      const first = this.grants.get(guest);
      if (answer.state !== "Allocated") {
        ensure(
          !wasGranted,
          "retry-is-safe",
          `${guest} had ${first?.gameServerName}, and its retry was told "no server"`,
        );
        return ensure(answer.reason, "says-why", `${guest} was refused with no reason`);
      }
      ensure(
        !first || isDeepStrictEqual(first, answer),
        "retry-is-safe",
        `${guest} got two answers, for ${first?.gameServerName} and for ${answer.gameServerName}`,
      );
      this.grants.set(guest, answer);
      this.servers.onGrant(guest, answer);
    };
  }
}
