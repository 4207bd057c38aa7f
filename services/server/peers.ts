import type { NatsConnection } from "nats";
import type { Disk } from "../../protocol/cluster-health.js";
import { decode, encode } from "../../protocol/codec.js";
import { subjects } from "../../protocol/subjects.js";
import { natsBus } from "../lib/bus/index.js";
import type { JournalGuards, Progress } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import type { Lifetime } from "../lib/system/lifetime.js";

const TELL_EVERY_MS = 1000;
const ANSWER_MS = 1000;

/** What one server has seen, and others may not have. */
interface Observations {
  progress?: Progress;
  disks?: Record<string, Disk>;
  /** The era of the journal that it serves. */
  serves?: number;
}

/** Of the first server to answer. Only one that knows of a journal does. */
export function askServers(nats: NatsConnection): Promise<Observations> {
  const answer = nats.request(subjects.observations, undefined, { timeout: ANSWER_MS });
  return answer.then(({ data }) => decode(data) as Observations).catch(() => ({}));
}

/**
 * Servers tell each other how far the journal has got, and how full the NATS disks beside them are. So each witnesses
 * every shard, and a server on a new machine knows that the cluster is not new. Resolves, once this server has asked
 * the others, to the era that one of them serves.
 */
export async function shareObservations(
  nats: NatsConnection,
  { witness, health, servedEra }: JournalGuards & { servedEra(): number | undefined },
  log: Logger,
  lifetime: Lifetime,
): Promise<number | undefined> {
  const bus = natsBus(nats, log);
  const tell = (subject: string): void => {
    const observations: Observations = { progress: witness.progress, disks: health.localDisks(), serves: servedEra() };
    bus.publish(subject, encode(observations));
  };

  function hear({ progress, disks = {} }: Observations): void {
    if (progress) witness.learn(progress);
    health.noteDisks(disks);
  }

  const answer = await askServers(nats);
  hear(answer);
  lifetime.atEnd(
    bus.subscribe(subjects.observations, (message) => {
      if (!message.reply) hear(decode(message.data) as Observations);
      // The asker takes the first answer, which must not be from a server that knows nothing.
      else if (witness.progress) tell(message.reply);
    }),
  );
  const timer = setInterval(() => tell(subjects.observations), TELL_EVERY_MS).unref();
  lifetime.atEnd(() => {
    clearInterval(timer);
    tell(subjects.observations);
  });
  return answer.serves;
}
