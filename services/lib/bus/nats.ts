import { connect, type ConnectionOptions, type Msg, type NatsConnection } from "nats";
import type { Logger } from "../log/index.js";
import { dropStalledConnectionsAtOnce, endAbandonedDials } from "./abandoned-dials.js";
import { withCheckedAddresses } from "./checked-addresses.js";
import type { Bus } from "./ports.js";
import { PublicSubjects } from "./public-subjects.js";

/** Connects as every Stadion process should: it notices a dead link within seconds, and reconnects for ever. */
export function connectNats(options: ConnectionOptions): Promise<NatsConnection> {
  endAbandonedDials();
  dropStalledConnectionsAtOnce();
  return connect(
    withCheckedAddresses({
      // Capturing a stack for every request halves the request rate.
      noAsyncTraces: true,
      pingInterval: 2000,
      maxPingOut: 2,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 250,
      reconnectJitter: 100,
      reconnectJitterTLS: 100,
      timeout: 3000,
      ignoreAuthErrorAbort: true,
      ...options,
    }),
  );
}

export function natsBus(nats: NatsConnection, log: Logger, publicSubjects = new PublicSubjects(nats)): Bus {
  return {
    publish(subject, data, options) {
      const connection = options?.isPublic ? publicSubjects.nats : nats;
      try {
        connection.publish(subject, data);
      } catch (error) {
        if (!connection.isClosed()) log.warn({ err: error, subject }, "could not publish");
      }
    },
    flush: async () => void (await Promise.allSettled([nats.flush(), publicSubjects.nats.flush()])),
    subscribe(subject, handle, options) {
      if (nats.isClosed() || publicSubjects.nats.isClosed()) return () => {};
      const subscription = (options?.isPublic ? publicSubjects : nats).subscribe(subject, {
        callback(error: Error | null, message: Msg) {
          if (error) return log.warn({ err: error, subject }, "a subscription failed");
          try {
            handle(message);
          } catch (thrown) {
            // Thrown into the client's read loop, it would end the connection.
            log.error({ err: thrown, subject: message.subject }, "could not handle a message");
          }
        },
      });
      const end = (): void => subscription.unsubscribe();
      return options?.drain ? (): void => void subscription.drain().catch(end) : end;
    },
  };
}
