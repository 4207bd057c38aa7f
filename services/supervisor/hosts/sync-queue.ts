import type { HostLink } from "./link.js";

/** No further host is asked while those that are answering run this many. */
export const SYNCING_SERVERS_MAX = 2048;

/**
 * Hosts take turns to say what they run. Asked all at once, those of a large fleet would fill the shard's queue for
 * seconds, and none would be usable before the last.
 */
export class SyncQueue {
  private readonly waiting = new Set<HostLink>();
  private readonly asked = new Set<HostLink>();

  add(link: HostLink): void {
    this.waiting.add(link);
  }

  get hasNext(): boolean {
    return this.waiting.size > 0 && this.serversAskedFor() < SYNCING_SERVERS_MAX;
  }

  /** The links whose turn it is. Each must begin its sync before this is called again. */
  take(): Set<HostLink> {
    const taken = new Set<HostLink>();
    let servers = this.waiting.size > 0 ? this.serversAskedFor() : 0;
    for (const link of this.waiting) {
      if (servers >= SYNCING_SERVERS_MAX) break;
      this.waiting.delete(link);
      if (!link.wantsSync || !link.isReachable) continue;
      taken.add(link);
      this.asked.add(link);
      servers += link.servers.size;
    }
    return taken;
  }

  private serversAskedFor(): number {
    let servers = 0;
    for (const link of this.asked) {
      if (link.sync && link.isReachable) servers += link.servers.size;
      else this.asked.delete(link);
    }
    return servers;
  }
}
