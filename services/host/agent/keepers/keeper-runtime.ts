import { failure, messageOf, type Failure } from "../../../../protocol/errors.js";
import type { ChannelReply, ChannelRequest } from "../../../../protocol/messages/host-files.js";
import {
  FIXED_SDK_PORTS_ANNOTATION,
  FILES_PROTOCOL,
  KEEPER_PROTOCOL,
  type HostProfile,
  type KeeperCommand,
  type KeeperEvent,
  type StartInputs,
} from "../../../../protocol/messages/host-keeper.js";
import type { ServerView } from "../../../../protocol/messages/host-link.js";
import type { Fault, KeptServer, Placement, ServerFacts } from "../../../../protocol/messages/host-runtime.js";
import { asRunByEarlierRelease, killProcessesOf, serversWithProcesses } from "../../keeper/index.js";
import type { HostSettings, Runtime, RuntimeListener } from "../core/runtime.js";
import type { Recorder } from "../files/recorder.js";
import type { HostFile } from "../host-file.js";
import type { InputFetcher } from "../inputs/fetch-inputs.js";
import type { KeeperLink } from "./keeper-link.js";
import { KeeperPool, type KeeperPoolOptions } from "./keeper-pool.js";

export interface KeeperRuntimeOptions extends KeeperPoolOptions {
  host: HostProfile;
  hostFile: HostFile;
  fetchInputs: InputFetcher;
  recorder: Pick<Recorder, "followEarlierKeeper" | "found" | "shown" | "ended">;
}

/** What the agent wants of a server. All of it is sent again to a keeper that takes over. */
interface Entry {
  placement: Placement;
  view: ServerView;
  /** Absent until a keeper has accepted the server. */
  facts?: ServerFacts;
  keeper?: KeeperLink;
  fetching?: AbortController;
  progress?: string;
  inputs?: StartInputs;
  /** `start` or `fail`. */
  launch?: KeeperCommand;
  stop?: KeeperCommand;
}

/** The runtimes that run real games. They differ only inside the keeper. */
export class KeeperRuntime implements Runtime {
  readonly name: string;
  private readonly entries = new Map<string, Entry>();
  private readonly unclaimed = new Set<string>();
  private readonly pool: KeeperPool;
  private listener?: RuntimeListener;

  constructor(private readonly options: KeeperRuntimeOptions) {
    this.name = options.runtime;
    this.pool = new KeeperPool(options, {
      receive: (link, event) => this.receive(link, event),
      connected: () => this.resendAll(),
    });
  }

  async open(): Promise<void> {
    await this.pool.open();
    const { layout, host } = this.options;
    for (const uid of serversWithProcesses(layout, host.cgroups)) if (!this.entries.has(uid)) this.unclaimed.add(uid);
    if (this.unclaimed.size > 0)
      this.options.log.warn(
        { uids: [...this.unclaimed] },
        "games run whose files are gone: their records will be asked for",
      );
  }

  async close({ endGames }: { endGames: boolean }): Promise<void> {
    this.listener = undefined;
    for (const entry of this.entries.values()) entry.fetching?.abort();
    await (endGames ? this.pool.quit() : this.pool.close());
  }

  checkKeepers(): Fault | undefined {
    return this.pool.check();
  }

  placements(): Placement[] {
    return [...this.entries.values()].map(({ placement }) => placement);
  }

  running(): Placement[] {
    return [...this.entries.values()].flatMap(({ placement, facts }) => (facts?.phase === "running" ? placement : []));
  }

  async askKeeper(request: ChannelRequest): Promise<ChannelReply | Failure> {
    const keeper = this.entries.get(request.uid)?.keeper ?? (request.type === "open" ? undefined : this.pool.current);
    return keeper?.ask(request) ?? failure("NotFound", "the server is not running");
  }

  attach(listener: RuntimeListener): ReturnType<Runtime["attach"]> {
    this.listener = listener;
    const servers = [...this.entries.values()].flatMap((entry): KeptServer[] => {
      this.fetchInputs(entry);
      return entry.facts ? [{ placement: entry.placement, view: entry.view, facts: shown(entry, entry.facts) }] : [];
    });
    return { servers, unclaimed: [...this.unclaimed], settings: this.options.hostFile.content.settings };
  }

  keepSettings(settings: HostSettings): void {
    this.options.hostFile.update({ settings });
  }

  recover(placement: Placement, view: ServerView): void {
    const entry: Entry = { placement, view, facts: { phase: "running", steps: [] } };
    this.unclaimed.delete(placement.server.uid);
    this.entries.set(placement.server.uid, entry);
    this.handOver(entry);
  }

  place(placement: Placement, view: ServerView): void {
    // Its record has never heard of that process, so it holds no match, and a server has one process at most.
    if (this.unclaimed.delete(placement.server.uid))
      killProcessesOf(this.options.layout, [placement.server.uid], this.options.host.cgroups);
    const entry: Entry = { placement, view };
    this.entries.set(placement.server.uid, entry);
    this.offer(entry);
  }

  start(uid: string): void {
    const entry = this.entries.get(uid);
    if (entry?.inputs) entry.keeper?.send((entry.launch = { type: "start", uid, supplies: entry.inputs }));
  }

  show(uid: string, view: ServerView): void {
    const entry = this.entries.get(uid);
    if (!entry) return;
    entry.view = view;
    this.options.recorder.shown(entry.placement, view);
    entry.keeper?.send({ type: "show", uid, view });
  }

  stop(uid: string, graceSeconds?: number): void {
    const entry = this.entries.get(uid);
    if (!entry) return;
    entry.fetching?.abort();
    entry.stop = { type: "stop", uid, graceSeconds };
    entry.keeper?.send(entry.stop);
  }

  forget(uid: string): void {
    this.entries.get(uid)?.keeper?.send({ type: "forget", uid });
    this.entries.delete(uid);
  }

  private offer(entry: Entry): void {
    entry.keeper = this.keeperWithFixedPorts(entry) ?? this.pool.current;
    if (entry.keeper && (entry.keeper.record.protocol ?? 0) < KEEPER_PROTOCOL && needsThisRelease(entry.placement)) {
      const problem =
        "a keeper of an earlier release has the fixed SDK ports, and would ignore users, volumes, collect, probe and onAllocate in the template";
      const fault = { code: "FieldRefused", message: `${problem}; drain the host, or wait for those games to end` };
      return this.receive(entry.keeper, { type: "refused", uid: entry.placement.server.uid, fault });
    }
    entry.keeper?.send({ type: "place", placement: entry.placement, view: entry.view, host: this.options.host });
  }

  private handOver(entry: Entry): void {
    const { placement, view, facts } = entry;
    entry.keeper = this.pool.current;
    entry.keeper?.send({ type: "recover", placement, view, host: this.options.host, steps: facts?.steps ?? [] });
  }

  /** Only one process can listen on a fixed SDK port, so after an upgrade its games stay with the old keeper. */
  private keeperWithFixedPorts(entry: Entry): KeeperLink | undefined {
    const needsThem = ({ view }: Entry): boolean => view.annotations[FIXED_SDK_PORTS_ANNOTATION] === "true";
    if (!needsThem(entry)) return undefined;
    return [...this.entries.values()].find(
      (other) => needsThem(other) && other.facts?.phase !== "ended" && other.keeper?.isOpen,
    )?.keeper;
  }

  private receive(keeper: KeeperLink, event: KeeperEvent): void {
    if (event.type === "pong" || event.type === "channel") return;
    if (event.type === "servers") {
      for (const kept of event.servers) this.find(keeper, kept);
      return;
    }
    const entry = this.entries.get(event.uid);
    if (!entry) return;
    if (event.type === "changed") return this.update(entry, event.facts);
    this.entries.delete(event.uid);
    if (event.type === "refused") this.listener?.refused(event.uid, event.fault);
    else this.listener?.portsBusy(event.uid, event.ports);
  }

  private find(keeper: KeeperLink, { placement, view, facts }: KeptServer): void {
    const { uid } = placement.server;
    // It was forgotten while it had no keeper to tell.
    if (this.listener && !this.entries.has(uid)) return keeper.send({ type: "forget", uid });
    const entry = this.entries.get(uid) ?? { placement, view };
    this.entries.set(uid, entry);
    entry.keeper = keeper;
    this.options.recorder.found(entry.placement, entry.view);
    this.update(entry, facts);
  }

  private resendAll(): void {
    for (const [uid, entry] of this.entries) {
      if (!entry.keeper?.isOpen && entry.facts?.phase === "running" && this.name === "process") this.handOver(entry);
      if (!entry.keeper?.isOpen && entry.facts) {
        const fault = { code: "ProcessMissing", message: "the keeper died, and its record of the server is gone" };
        this.update(entry, { phase: "ended", steps: [], fault });
        continue;
      }
      if (!entry.keeper?.isOpen) this.offer(entry);
      entry.keeper?.send({ type: "show", uid, view: entry.view });
      for (const command of [entry.stop, entry.launch]) if (command) entry.keeper?.send(command);
    }
  }

  private update(entry: Entry, facts: ServerFacts | undefined = entry.facts): void {
    if (!facts) return;
    entry.facts = facts;
    const { recorder } = this.options;
    if (entry.keeper && (entry.keeper.record.protocol ?? 0) < FILES_PROTOCOL)
      recorder.followEarlierKeeper(entry.placement, facts.phase === "ended");
    else if (facts.phase === "ended") recorder.ended(entry.placement);
    if (facts.phase !== "accepted") {
      entry.fetching?.abort();
      entry.inputs = entry.launch = entry.progress = undefined;
    }
    this.fetchInputs(entry);
    this.listener?.changed(entry.placement.server.uid, shown(entry, facts));
  }

  private fetchInputs(entry: Entry): void {
    if (!this.listener || entry.facts?.phase !== "accepted" || entry.fetching || entry.stop) return;
    const { signal } = (entry.fetching = new AbortController());
    const { uid } = entry.placement.server;
    const change = (changes: Partial<Entry>): void => {
      if (!signal.aborted) this.update(Object.assign(entry, changes));
    };
    // Not at once: the fetcher may report progress before it first waits, and the listener may not be ready.
    Promise.resolve()
      .then(() => this.options.fetchInputs(entry.placement, (progress) => change({ progress }), signal))
      .then(
        (inputs) => change({ inputs, progress: undefined }),
        (error: unknown) => {
          if (signal.aborted) return;
          entry.launch = { type: "fail", uid, fault: { code: "StartFailed", message: messageOf(error) } };
          entry.keeper?.send(entry.launch);
        },
      );
  }
}

function needsThisRelease({ spec }: Placement): boolean {
  const hasNewField = [spec.collect, spec.probe, spec.onAllocate].some(Boolean);
  return hasNewField || JSON.stringify(asRunByEarlierRelease(spec)) !== JSON.stringify(spec);
}

function shown({ inputs, progress }: Entry, facts: ServerFacts): ServerFacts {
  return facts.phase === "accepted" && !inputs ? { ...facts, preparing: true, note: progress } : facts;
}
