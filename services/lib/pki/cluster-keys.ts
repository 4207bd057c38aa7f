import { newIssuerSeed } from "./nats-jwt.js";
import { newSecret } from "./tokens.js";

/** What a server shows to NATS, and signs its decisions with. */
export interface ServerKeys {
  serverPassword: string;
  systemPassword: string;
  issuerSeed: string;
}

export interface ClusterKeys extends ServerKeys {
  adminToken: string;
  /** NATS nodes show it to each other. */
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
