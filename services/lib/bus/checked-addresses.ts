import { isIP } from "node:net";
import type { ConnectionOptions } from "nats";
import { NodeTransport } from "nats/lib/src/node_transport.js";

const CHECKS_ADDRESS = "stadionChecksAddress";
let isPatched = false;

/**
 * The `nats` package does not tell TLS an IP address that it has dialled, so Node.js checks the certificate against
 * "localhost". A connection with the returned options tells it. The program's other connections stay as they are.
 */
export function withCheckedAddresses(options: ConnectionOptions): ConnectionOptions {
  if (!isPatched) {
    isPatched = true;
    const { prototype } = NodeTransport;
    const startTls = Reflect.get(prototype, "startTLS");
    const dial = Reflect.get(prototype, "dial");
    const dialled = new WeakMap<NodeTransport, string>();
    prototype.dial = function (address) {
      dialled.set(this, address.hostname);
      return dial.call(this, address);
    };
    prototype.startTLS = function () {
      const host = dialled.get(this) ?? "";
      // A server name, which the package sets for an address that it has resolved, takes precedence over `host`.
      if (CHECKS_ADDRESS in this.options && isIP(host))
        this.options = { ...this.options, tls: Object.assign({ host }, this.options.tls) };
      return startTls.call(this);
    };
  }
  return Object.assign({ [CHECKS_ADDRESS]: true }, options);
}
