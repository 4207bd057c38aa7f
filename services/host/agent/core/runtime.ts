import type { HostOrders, ServerView } from "../../../../protocol/messages/host-link.js";
import type { SpotNotice } from "../../../../protocol/messages/host-reports.js";
import type { Fault, KeptServer, Placement, ServerFacts } from "../../../../protocol/messages/host-runtime.js";

export interface HostSettings extends HostOrders {
  spotNotice?: SpotNotice;
}

/** A runtime may call these from inside any of its own methods. */
export interface RuntimeListener {
  changed(uid: string, facts: ServerFacts): void;
  /** Answers `place` when another program has bound some of the ports. The runtime has kept nothing. */
  portsBusy(uid: string, ports: number[]): void;
  /** Answers `place` when the host lacks something else that the server needs. The runtime has kept nothing. */
  refused(uid: string, fault: Fault): void;
}

/** Everything on a host that outlives its agent. Each method is harmless to repeat, and ignores an unknown uid. */
export interface Runtime {
  readonly name: string;
  /**
   * Returns what is kept now, and tells only this listener of what follows. `unclaimed` has the uids of servers whose
   * processes run, while all else that was kept of them is gone.
   */
  attach(listener: RuntimeListener): { servers: Iterable<KeptServer>; unclaimed?: string[]; settings?: HostSettings };
  /** Keeps an unclaimed server again. */
  recover?(placement: Placement, view: ServerView): void;
  keepSettings(settings: HostSettings): void;
  /** Keeps the server, then reports it `accepted`. Starts nothing. */
  place(placement: Placement, view: ServerView): void;
  start(uid: string): void;
  show(uid: string, view: ServerView): void;
  stop(uid: string, graceSeconds?: number): void;
  /** Only for a server that has ended. */
  forget(uid: string): void;
}
