import { eventsInReport } from "../../../actors/game-server/host-report.js";
import { isHeld, isOver, type ServerRecord } from "../../../actors/game-server/states.js";
import { strandedReason, strandedServers } from "../../../actors/pool/stranded.js";
import type {
  HostHeartbeat,
  Message,
  Orphan,
  ReadBatch,
  ServerReport,
  UnreadEntry,
} from "../../../protocol/messages/index.js";
import { exceededLimit } from "../../../protocol/resources/index.js";
import { REPORT_UNREADABLE } from "../../../protocol/words.js";
import type { Delivery } from "../runtime/turn.js";
import type { HostLink, Sync } from "./link.js";
import { adoptionOf, HOSTS_COPY_BYTES_MAX, type OrphanParts } from "./orphans.js";

export interface ListenerParts extends OrphanParts {
  run(deliveries: Delivery[]): void;
  later(work: () => void): void;
  /** Before any further allocation in the server's pool. */
  first(server: ServerRecord, work: () => void): void;
  /** A host's servers can be allocated again. */
  synced(): void;
}

const MISSING = { code: "ProcessMissing", message: "its host no longer runs it" };

function tellsOfEnd({ phase, fault, steps }: ServerReport): boolean {
  if (phase === "refused") return false;
  return phase === "ended" || fault !== undefined || Boolean(steps?.some(({ sdk }) => sdk.call === "shutdown"));
}

/** Turns what hosts report, and their silence, into turns of their servers. */
export class HostListener {
  /** Each host's last heartbeat when this shard was first told that the host is deleted. */
  private readonly heardAtDeletion = new Map<string, HostHeartbeat | undefined>();

  constructor(private readonly parts: ListenerParts) {}

  /** Without room only acknowledgements are taken, and the pages of an inventory that was asked for. */
  receive(host: string, batch: ReadBatch, hasRoom: boolean): void {
    const { session, acknowledged, reports = [], inventory, orphans = [], unclaimed = [], unread = [] } = batch;
    const { links, later, first, ports } = this.parts;
    // The agent sends again, by when its heartbeat will have been heard.
    const known = links.directory.find(host);
    if (known?.heartbeat?.session !== session || known.liveness !== "Ready") return;
    const link = links.linkTo(host);
    // An agent that has not heard of a restore leaves out what the restored records lack. It is asked what it runs.
    if (batch.era !== undefined && batch.era < ports.journal.era) return;
    const isCurrent = (): boolean => link.session === session && links.links.get(host) === link;
    const inSession = (work: () => void): void => later(() => isCurrent() && work());

    for (const id of acknowledged ?? []) link.unacknowledged.delete(id);
    const sync = inventory && link.sync?.id === inventory.id ? link.sync : undefined;
    if (!hasRoom && (!sync || !inventory || sync.pages.has(inventory.page))) return;
    if (sync && !this.agreesWith(batch.settled ?? [], link, sync)) {
      link.wantsWholeReports = true;
      link.restartSync();
      return later(() => links.owe(link));
    }
    for (const report of reports) {
      sync?.unseen.delete(report.server.uid);
      const apply = (): void => this.apply(link, report, sync !== undefined && !link.isSynced);
      // A report states all that is not yet acknowledged, so it may overtake the server's earlier ones.
      const dying = tellsOfEnd(report) ? links.recordOn(link, report.server.uid) : undefined;
      if (dying && !isOver(dying.state)) first(dying, () => isCurrent() && apply());
      else inSession(apply);
    }
    for (const entry of unread) {
      // What cannot be read is not missing.
      if (entry.uid === undefined) sync?.unseen.clear();
      else sync?.unseen.delete(entry.uid);
      inSession(() => this.noteUnread(link, entry));
    }
    for (const uid of unclaimed) if (sync?.unseen.delete(uid)) inSession(() => this.helpRecover(link, uid));
    for (const orphan of orphans) inSession(() => this.adopt(link, orphan));
    if (!sync || !inventory || sync.pages.has(inventory.page)) return;
    sync.pages.add(inventory.page);
    link.awaitPages(sync, ports.clock.now());
    if (sync.pages.size < inventory.pages) return;
    sync.dueAt = Infinity;
    inSession(() => this.finishSync(link, sync));
  }

  /** Gives up the free servers of absent hosts, and stops counting the matches of lost ones. */
  judgeSilence(): void {
    const { links, later } = this.parts;
    for (const link of links.links.values()) {
      if (link.isJudged || (link.liveness !== "Absent" && link.liveness !== "Lost")) continue;
      link.isJudged = true;
      for (const uid of link.servers.keys()) later(() => this.judge(link, uid));
    }
    if (this.silentHosts().size > 0) later(() => this.replaceStranded());
  }

  /** Closes the matches on a host that is being drained, and reopens them once it is not. */
  followDrain(link: HostLink | undefined): void {
    if (link?.isDraining === undefined) return;
    for (const uid of link.drainUntold) this.parts.later(() => this.tellOfDrain(link, uid));
    link.drainUntold.clear();
  }

  /** Drops the servers of a host that the user has deleted, and then calls `done`. */
  forgetHost(host: string, done: () => void): void {
    const { links, later } = this.parts;
    const isBack = (): boolean => {
      const known = links.directory.find(host);
      // A retired host is deleted the moment that one supervisor finds it silent, which may be before this one does.
      const hasRetired = known?.heartbeat?.retirement?.waitsFor === "nothing";
      return known?.liveness === "Ready" && known.heartbeat !== undefined && !hasRetired;
    };
    const heartbeat = links.directory.find(host)?.heartbeat;
    if (!this.heardAtDeletion.has(host)) this.heardAtDeletion.set(host, heartbeat);
    // A supervisor that was cut off may only have missed the silence. The Host asks again, by when it will know.
    if (isBack() && this.heardAtDeletion.get(host) === heartbeat) return;
    this.heardAtDeletion.delete(host);
    const link = links.links.get(host);
    for (const uid of link?.servers.keys() ?? []) {
      later(() => link && !isBack() && this.tell(link, links.recordOn(link, uid), [{ type: "host.deleted" }]));
    }
    later(() => {
      if (!isBack()) links.directory.forget(host);
      if (!isBack() && link?.servers.size === 0) links.links.delete(host);
      done();
    });
  }

  /** Most of an inventory. It needs no turns, so a shard that has moved waits little for its hosts. */
  private agreesWith(settled: NonNullable<ReadBatch["settled"]>, link: HostLink, sync: Sync): boolean {
    const { links } = this.parts;
    const address = links.directory.find(link.host)?.heartbeat?.address;
    for (const [uid, seen] of settled) {
      const record = links.recordOn(link, uid);
      if (!record || record.data.lost || link.unclaimed.has(uid)) return false;
      const revision = links.revisionOf(link, uid, links.setOf(record)) ?? 0;
      if (seen > revision || (address && address !== record.data.address)) return false;
      if (seen < revision) link.changed.add(uid);
      sync.unseen.delete(uid);
    }
    links.owe(link);
    return true;
  }

  private silentHosts(): Set<string> {
    const { links, directory } = this.parts.links;
    const silent = [...links.values()].filter(
      ({ host, liveness }) => liveness === "Silent" && !directory.find(host)?.inDoubt,
    );
    return new Set(silent.map(({ host }) => host));
  }

  private replaceStranded(): void {
    const { links, store } = this.parts;
    const { directory } = links;
    const hosts = {
      silent: this.silentHosts(),
      availability: (host: string) => links.availability(host),
      offers: () => links.offers().filter(({ name }) => !directory.isLate(directory.expect(name))),
    };
    for (const { inventory } of store.pools.values()) {
      for (const server of strandedServers(inventory, hosts)) {
        const link = links.linkTo(server.data.host ?? "");
        const giveUp = (): void =>
          this.tell(link, links.recordOn(link, server.data.meta.uid), [
            { type: "host.absent", reason: strandedReason(server) },
          ]);
        this.parts.later(() => link.liveness !== "Ready" && giveUp());
      }
    }
  }

  private noteUnread(link: HostLink, { uid, problem }: UnreadEntry): void {
    const record = this.parts.links.recordOn(link, uid ?? "");
    const note = `${REPORT_UNREADABLE} (${problem})`;
    if (record?.data.hostNote === note) return;
    this.parts.ports.log.warn(
      { host: link.host, uid, server: record?.name, problem },
      "dropped an invalid entry of a host's report",
    );
    this.tell(link, record, [{ type: "host.noted", note }]);
  }

  private helpRecover(link: HostLink, uid: string): void {
    if (!link.servers.has(uid)) return;
    link.unclaimed.add(uid);
    link.changed.add(uid);
    this.parts.links.owe(link);
  }

  private tellOfDrain(link: HostLink, uid: string): void {
    const record = this.parts.links.recordOn(link, uid);
    if (!record?.data.ports || isOver(record.state)) return;
    const { isDraining, drainDeadline } = link;
    const messages: Message[] = [];
    if (isHeld(record.state) && isDraining !== Boolean(record.data.closedByDrain))
      messages.push({ type: isDraining ? "host.draining" : "host.reopened" });
    if (drainDeadline !== record.data.drainDeadline) messages.push({ type: "host.setDeadline", drainDeadline });
    this.tell(link, record, messages);
  }

  private judge(link: HostLink, uid: string): void {
    const record = this.parts.links.recordOn(link, uid);
    if (!record || isOver(record.state) || link.liveness === "Ready" || link.liveness === "Silent") return;
    if (!isHeld(record.state)) this.tell(link, record, [{ type: "host.absent" }]);
    else if (link.liveness === "Lost" && !record.data.lost) this.tell(link, record, [{ type: "host.lost" }]);
  }

  private tell({ sender }: HostLink, to: ServerRecord | undefined, messages: Message[]): void {
    if (to && messages.length > 0) this.parts.run(messages.map((message) => ({ to, from: sender, message })));
  }

  private apply(link: HostLink, given: ServerReport, isSyncing: boolean): void {
    const { links, store } = this.parts;
    const isTooLarge = given.lastSeen && exceededLimit(given.lastSeen, HOSTS_COPY_BYTES_MAX);
    const report = isTooLarge ? { ...given, lastSeen: undefined } : given;
    const { uid } = report.server;
    if (link.unclaimed.delete(uid)) link.changed.add(uid);
    const isFinished = report.phase === "refused" || report.phase === "ended";
    let record = links.recordOn(link, uid);
    if (!record && !isFinished) {
      // After a restore, a host may run a server that the backup had not yet placed.
      const named = store.read({ kind: "GameServer", ...report.server });
      if (named?.data.meta.uid === uid && named.state === "PortAllocation") record = named;
    }
    if (record) {
      const events = eventsInReport(report, record, {
        name: link.host,
        address: links.directory.find(link.host)?.heartbeat?.address,
        isSyncing,
      });
      this.tell(link, record, events);
      if (report.lastSeen && links.recordOn(link, uid)) link.changed.add(uid);
      if (events.length === 0 && report.seen?.revision !== links.revisionOf(link, uid, links.setOf(record)))
        link.changed.add(uid);
    }
    if (isFinished) link.toForget.add(uid);
    else if (!record) link.others.set(uid, { type: "describe", uid });
    links.owe(link);
  }

  private adopt(link: HostLink, orphan: Orphan): void {
    if (link.servers.has(orphan.report.server.uid)) return this.apply(link, orphan.report, false);
    const deliveries = adoptionOf(orphan, link, this.parts);
    if (deliveries.length > 0) this.parts.run(deliveries);
  }

  private finishSync(link: HostLink, sync: Sync): void {
    const { links, later, ports, synced } = this.parts;
    for (const uid of sync.unseen) {
      later(() => this.tell(link, links.recordOn(link, uid), [{ type: "host.sawEnd", fault: MISSING }]));
    }
    later(() => {
      if (link.sync !== sync) return;
      link.finishSync(ports.clock.now());
      synced();
    });
  }
}
