import { NodeTransport } from "nats/lib/src/node_transport.js";

/**
 * The `nats` package leaves a dial that timed out running. If it gets through later, as when a partition heals, its
 * closing is taken for the end of the connection in use. The client then dials again and leaves that one open, gets
 * every message twice, and repeats all this whenever NATS closes the leftover. So a replaced transport is ended here.
 */
export function endAbandonedDials(): void {
  NodeTransport.prototype.discard = function discard(this: NodeTransport): void {
    // A transport that is `done` does not report that it closed.
    this.done = true;
    this.socket?.destroy();
  };
}
