import type { NatsConnection } from "nats";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import type { Address } from "../../protocol/addresses.js";
import type { Message } from "../../protocol/messages/index.js";
import { createActorClient } from "../../services/lib/bus/index.js";
import type { JournalInfo } from "../../services/lib/journal/index.js";
import { startSupervisor } from "../../services/supervisor/index.js";

/** A lone supervisor in this process, until the present test ends. `errors` are the lines that it logs as such. */
export function runSupervisor(nats: NatsConnection, journal: JournalInfo) {
  const errors: string[] = [];
  const log = pino({ level: "error" }, { write: (line) => void errors.push(line) });
  const supervisor = startSupervisor({ nats, journal, name: "supervisor", log, alone: true });
  onTestFinished(() => supervisor.stop());
  const actors = createActorClient(nats, journal.shardCount);
  const ask = (to: Address, message: Message, timeoutMs = 60_000): Promise<any> =>
    actors.ask(to, message, { timeoutMs });
  return { supervisor, errors, ask };
}
