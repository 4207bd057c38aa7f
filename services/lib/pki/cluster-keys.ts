import { newIssuerSeed } from "./nats-jwt.js";
import { newSecret } from "./tokens.js";

/** A server's passwords for NATS, and the key that signs its answers to auth callouts. */
export interface ServerKeys {
  serverPassword: string;
  systemPassword: string;
  issuerSeed: string;
}

export interface ClusterKeys extends ServerKeys {
  adminToken: string;
  /** NATS nodes sign in to each other with it. */
  routePassword: string;
}

export function newClusterKeys(): ClusterKeys {
  return {
    serverPassword: newSecret(),
    systemPassword: newSecret(),
    issuerSeed: newIssuerSeed(),
    adminToken: newSecret(),
    routePassword: newSecret(),
  };
}
