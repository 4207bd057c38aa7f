import type { NatsConnection } from "nats";
import { keyOf, type RecordKind } from "../../../protocol/addresses.js";
import { createAllocator, type Allocator } from "../../../services/gateway/allocator/allocator.js";
import { serveNats } from "../../../services/gateway/allocator/nats-listener.js";
import type { GatewayContext } from "../../../services/gateway/context.js";
import type { SenderPorts } from "../../../services/lib/bus/index.js";
import type { Logger } from "../../../services/lib/log/index.js";
import type { MemoryJournal } from "./journal.js";

/** As much of a gateway as its allocator uses. Its read model is the committed records, with no lag. */
export function gatewayContext(nats: NatsConnection, journal: MemoryJournal, log: Logger): GatewayContext {
  const model = {
    isReady: () => true,
    sync: () => Promise.resolve(),
    get: (kind: RecordKind, namespace: string, name: string) => journal.records.get(keyOf({ kind, namespace, name })),
    subscribe({ changed }: { changed(kind: RecordKind, before: unknown, after: unknown): void }) {
      let isOpen = true;
      journal.listeners.push(({ changes }) => {
        for (const change of isOpen ? changes : [])
          changed(change.kind, journal.records.get(keyOf(change)), change.data ? change : undefined);
      });
      return () => (isOpen = false);
    },
    list: (kind: RecordKind, namespace?: string) =>
      [...journal.records.values()].filter(
        (record) => record.kind === kind && record.namespace === (namespace ?? record.namespace),
      ),
  };
  return { nats, model, shardCount: journal.shardCount, log, options: {} } as unknown as GatewayContext;
}

/** A gateway's own allocator, listening on NATS. */
export function startAllocator(
  nats: NatsConnection,
  ports: SenderPorts,
  journal: MemoryJournal,
  log: Logger,
): Allocator {
  const context = gatewayContext(nats, journal, log);
  const allocator = createAllocator(context, ports);
  serveNats(context, allocator, ports.clock);
  return allocator;
}
