import type { ServerRecord } from "../../../actors/game-server/states.js";
import type { HostDirectory, KnownHost } from "../../../actors/host/directory.js";
import { needOf, takeRoom } from "../../../actors/pool/placement.js";
import type { Effect } from "../../../actors/effects.js";
import type { HostOffer, HostAvailability, HostsView } from "../../../actors/env.js";
import { keyOf } from "../../../protocol/addresses.js";
import { MESSAGE_VERSION, type HostCommand, type HostHeartbeat } from "../../../protocol/messages/index.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { specOf } from "../../../protocol/views/game-server.js";
import type { SupervisorPorts } from "../ports.js";
import type { Outgoing } from "../commit/committer.js";
import type { Ledger } from "../commit/ledger.js";
import type { Store } from "../runtime/store.js";
import { commandFor, packBatches, type SetRecord } from "./commands.js";
import { HostLink } from "./link.js";
import { SyncQueue } from "./sync-queue.js";

/** Events can be missed, so records are compared with what really runs at intervals too. */
const SYNC_EVERY_MS = 5 * 60_000;
/** Per host and batch. More wait for the next batch, so that a change of role does not stall allocations. */
const COMMANDS_MAX = 1024;

function closureOf({ cordoned, draining, problem }: HostHeartbeat): HostOffer["closed"] {
  if (cordoned || draining) return "cordoned";
  return problem?.code === "NotEnoughDisk" ? "shortOfDisk" : undefined;
}

/** One shard's side of its conversations with the hosts: what it owes each, and what it may assume of each. */
export class HostLinks implements HostsView {
  readonly links = new Map<string, HostLink>();
  private readonly owing = new Set<HostLink>();
  private readonly syncs = new SyncQueue();
  private lastId: number;

  constructor(
    private readonly shard: number,
    private readonly store: Store,
    private readonly ledger: Ledger,
    readonly directory: HostDirectory,
    private readonly ports: SupervisorPorts,
  ) {
    // An acknowledgement meant for an earlier owner must not match a batch of this one.
    this.lastId = Math.floor(ports.random() * 2 ** 40);
  }

  linkTo(host: string): HostLink {
    let link = this.links.get(host);
    if (!link) {
      const { heartbeat, liveness } = this.directory.expect(host);
      const known = {
        session: heartbeat?.session,
        isDraining: heartbeat?.draining,
        isEmptying: heartbeat?.emptying,
        drainDeadline: heartbeat?.drainDeadline,
        liveness,
      };
      link = Object.assign(new HostLink(host, this.ports.clock.now()), known);
      this.links.set(host, link);
    }
    return link;
  }

  recordOn(link: HostLink, uid: string): ServerRecord | undefined {
    const key = link.servers.get(uid);
    return key === undefined ? undefined : (this.store.entries.get(key)?.record as ServerRecord | undefined);
  }

  setOf({ namespace, pool, data }: ServerRecord): SetRecord {
    return data.set === undefined ? undefined : this.store.poolOf(namespace, pool).inventory.sets.get(data.set)?.record;
  }

  /** Rises with every committed change of the server, and of what its set lays over it. Absent once it has left. */
  revisionOf(link: HostLink, uid: string, set: SetRecord): number | undefined {
    const version = this.ledger.committed(link.servers.get(uid) ?? "")?.version;
    return version === undefined ? undefined : version + (set?.data.reroutings ?? 0);
  }

  /** Call after adding to what a link owes. */
  owe(link: HostLink): void {
    if (!link.isReachable) return;
    if (link.owesCommands) this.owing.add(link);
    if (link.wantsSync) this.syncs.add(link);
  }

  serverChanged(before: ServerRecord | undefined, after: ServerRecord | undefined, isLoading: boolean): void {
    const host = after?.data.host;
    if (before?.data.host !== undefined && before.data.host !== host) {
      const left = this.linkTo(before.data.host);
      for (const collection of [left.servers, left.changed, left.starting, left.unclaimed])
        collection.delete(before.data.meta.uid);
    }
    if (!after || host === undefined) return;
    const link = this.linkTo(host);
    const { uid } = after.data.meta;
    if (before?.data.host !== host) link.servers.set(uid, keyOf(after));
    if (after.state === "Creating") link.starting.set(uid, needOf(specOf(after, this.setOf(after))));
    else if (before?.state === "Creating") {
      const need = link.starting.get(uid);
      if (need) link.accepted.push(need);
      link.starting.delete(uid);
    }
    link.isJudged = false;
    if (link.isDraining || after.data.closedByDrain || after.data.drainDeadline) link.drainUntold.add(uid);
    if (isLoading) Object.assign(link, { isSynced: false, wantsSync: true });
    // After a load the inventory shows what the host lacks, but not the servers that it never got.
    if (!isLoading || !after.data.ports) link.changed.add(uid);
    this.owe(link);
  }

  resend({ data: { host, meta } }: ServerRecord): void {
    if (host === undefined) return;
    const link = this.linkTo(host);
    link.changed.add(meta.uid);
    this.owe(link);
  }

  /** Takes in a host's heartbeat, or a change of its liveness. */
  observe({ name, heartbeat, liveness }: KnownHost): void {
    const isNew = !this.links.has(name);
    if (isNew && !(liveness === "Ready" && heartbeat?.shards.includes(this.shard))) return;
    const link = this.linkTo(name);
    const hasReturned = liveness === "Ready" && link.liveness !== "Ready";
    if (hasReturned) link.isSynced = false;
    if (isNew || hasReturned || link.session !== heartbeat?.session) {
      link.resendDue(Infinity);
      link.restartSync();
    }
    if (link.liveness !== liveness) link.isJudged = false;
    link.session = heartbeat?.session;
    link.liveness = liveness;
    if (heartbeat) link.noteDrain(heartbeat);
    if (link.accepted.length > 0) link.accepted = [];
    this.owe(link);
  }

  tick(now: number): void {
    for (const link of this.links.values()) {
      link.resendDue(now);
      link.retrySyncIfDue(now);
      if (!link.sync && now - link.syncedAt > SYNC_EVERY_MS) link.restartSync();
      this.owe(link);
      const isClaimed = this.directory.find(link.host)?.heartbeat?.shards.includes(this.shard);
      if (link.isUnused && !isClaimed) this.links.delete(link.host);
    }
  }

  availability(host: string): HostAvailability {
    const link = this.links.get(host);
    if (link?.liveness !== "Ready") return "silent";
    if (!link.isSynced) return "unsynced";
    if (link.isDraining) return "draining";
    return link.isEmptying ? "emptying" : "usable";
  }

  offers(): HostOffer[] {
    return [...this.directory.all()].flatMap(({ name, heartbeat, liveness }): HostOffer | [] => {
      if (!heartbeat) return [];
      const link = this.links.get(name);
      const unseen = link ? [...link.starting.values(), ...link.accepted] : [];
      const free = { ...heartbeat.free, ports: { ...heartbeat.free.ports } };
      for (const need of unseen) takeRoom(free, need);
      const closed = liveness === "Ready" ? closureOf(heartbeat) : "silent";
      const { addedLabels, abilities } = heartbeat;
      const labels = { ...heartbeat.labels, ...addedLabels };
      const isOfEarlierRelease = !abilities && heartbeat.runtime !== "simulated";
      return { name, labels, abilities, isOfEarlierRelease, free, servers: heartbeat.servers + unseen.length, closed };
    });
  }

  configure({ type, host, ...settings }: Extract<Effect, { type: "configureHost" }>): void {
    const link = this.linkTo(host);
    if (link.liveness === "Ready") link.others.set("configure", { type: "configure", ...settings });
    this.owe(link);
  }

  hasCommands(): boolean {
    return this.owing.size > 0 || this.syncs.hasNext;
  }

  takeCommands(): Outgoing[] {
    const toSync = this.syncs.take();
    for (const link of toSync) this.owing.add(link);
    const links = [...this.owing];
    this.owing.clear();
    return links.flatMap((link) =>
      link.session === undefined || !link.isReachable ? [] : this.takeFor(link, link.session, toSync.has(link)),
    );
  }

  private takeFor(link: HostLink, session: number, isToSync: boolean): Outgoing {
    const servers: [ServerRecord, SetRecord][] = [];
    for (const uid of link.changed) {
      if (servers.length >= COMMANDS_MAX) break;
      link.changed.delete(uid);
      const record = this.recordOn(link, uid);
      if (record && !record.data.ended) servers.push([record, this.setOf(record)]);
    }
    const plain = [...link.others.values()];
    for (const uid of link.toForget) {
      // The server may have been placed here again: forgetting that start's refusal would let a resend be accepted.
      if (this.recordOn(link, uid)?.data.ended ?? !link.servers.has(uid)) plain.push({ type: "forget", uid });
    }
    link.others.clear();
    link.toForget.clear();
    const sync = isToSync ? link.beginSync(++this.lastId, this.acceptedOn(link)) : undefined;
    if (sync) plain.push({ type: "sync", id: sync.id, brief: !link.wantsWholeReports });
    this.owe(link);

    return ({ sequence }) => {
      const { bus, clock, journal } = this.ports;
      const items: { command: HostCommand; uid?: string }[] = [];
      for (const [record, set] of servers) {
        const { uid } = record.data.meta;
        const revision = this.revisionOf(link, uid, set);
        if (revision !== undefined)
          items.push({ command: commandFor(record, set, revision, link.unclaimed.has(uid)), uid });
      }
      for (const command of plain) items.push({ command, uid: undefined });
      if (items.length === 0) return;
      const header = { v: MESSAGE_VERSION, shard: this.shard, session, era: journal.era, sequence };
      for (const { id, bytes, items: packed } of packBatches(header, items, () => ++this.lastId)) {
        const uids = packed.map(({ uid }) => uid).filter((uid) => uid !== undefined);
        if (uids.length > 0) link.unacknowledged.add(id, uids, clock.now());
        bus.publish(subjects.toHost(link.host, hostTopics.commands), bytes);
      }
      if (sync) link.awaitPages(sync, clock.now());
    };
  }

  private acceptedOn(link: HostLink): Set<string> {
    const uids = new Set<string>();
    for (const uid of link.servers.keys()) {
      const data = this.recordOn(link, uid)?.data;
      if (data?.ports && !data.ended) uids.add(uid);
    }
    return uids;
  }
}
