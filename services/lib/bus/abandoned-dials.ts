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

/**
 * Before the `nats` package drops a connection that has stalled, it waits until the socket has taken all that was
 * written to it. A full one never does, so the client would wait until TCP gives up, a quarter of an hour later.
 */
export function dropStalledConnectionsAtOnce(): void {
  NodeTransport.prototype.disconnect = function disconnect(this: NodeTransport): void {
    void this.close();
  };
}
