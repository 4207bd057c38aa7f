import { StadionError } from "../../../protocol/errors.js";
import type { HostPoolSpec, ProviderSecretRef } from "../../../protocol/resources/index.js";
import type { Records } from "../../../actors/owners.js";

export interface MachineOrder {
  name: string;
  /** What it is to offer. Its labels include the pool's own. */
  host: Required<HostPoolSpec["host"]>;
  /** With these variables, `stadion agent` joins as this host. */
  environment: Record<string, string>;
}

/** The machines of one pool. Each call may be repeated, and throws if it did not surely succeed. */
export interface Provider {
  /** The names of those that exist or are being made. Others than the pool's may be among them. */
  list(): Promise<string[]>;
  /** A second request for a name must make no second machine. */
  create(order: MachineOrder): Promise<void>;
  remove(name: string): Promise<void>;
}

/** The provider has said no, so it is certain that no machine was made. */
export class ProviderRefusal extends Error {}

export const PROVIDER_TIMEOUT_MS = 20_000;

export function secretValues(records: Records, { namespace, name }: ProviderSecretRef): Record<string, string> {
  const secret = records.get("Secret", namespace, name);
  if (!secret)
    throw new StadionError(
      "NotFound",
      `the Secret ${namespace}/${name} does not exist: create it, or correct secretRef`,
    );
  const data = Object.entries((secret.data.spec.data ?? {}) as Record<string, string>);
  // A value that was made from a file ends with a line break.
  return Object.fromEntries(data.map(([key, value]) => [key, Buffer.from(value, "base64").toString().trim()]));
}
