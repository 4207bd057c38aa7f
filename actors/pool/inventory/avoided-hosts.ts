import type { Reason } from "../../../protocol/records/index.js";

export interface Avoidance {
  until: number;
  /** With a refusal the host is not tried at all. Without one, a server failed there, and it is tried last. */
  refusal?: Reason;
}

/** Hosts where a set, or a server without one, has just had no luck. Forgetting this costs only another try. */
export class AvoidedHosts {
  private readonly byOwner = new Map<string, Map<string, Avoidance>>();

  note(owner: string, host: string, avoidance: Avoidance): void {
    const hosts = this.byOwner.get(owner) ?? new Map<string, Avoidance>();
    this.byOwner.set(owner, hosts.set(host, avoidance));
  }

  of(owner: string): ReadonlyMap<string, Avoidance> | undefined {
    return this.byOwner.get(owner);
  }

  expire(now: number): void {
    for (const [owner, hosts] of this.byOwner) {
      for (const [host, { until }] of hosts) if (until <= now) hosts.delete(host);
      if (hosts.size === 0) this.byOwner.delete(owner);
    }
  }
}
