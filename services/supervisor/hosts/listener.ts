import { eventsInReport } from "../../../actors/game-server/host-report.js";
import { isHeld, isOver, type ServerRecord } from "../../../actors/game-server/states.js";
import { shardOf } from "../../../protocol/addresses.js";
import type { Message, ReportBatch, ServerReport } from "../../../protocol/messages/index.js";
import {
  defaultedGameServerSpecSchema,
  dnsLabelError,
  exceededLimit,
  nameError,
  RESOURCE_BYTES_MAX,
} from "../../../protocol/resources/index.js";
import type { SupervisorPorts } from "../ports.js";
import type { Store } from "../runtime/store.js";
import type { Delivery } from "../runtime/turn.js";
import type { HostLink, Sync } from "./link.js";
import type { HostLinks } from "./links.js";

export interface ListenerParts {
  shard: number;
  store: Store;
  links: HostLinks;
  ports: SupervisorPorts;
  run(deliveries: Delivery[]): void;
  later(work: () => void): void;
  /** A host's servers can be allocated again. */
  synced(): void;
}

const ADOPTED_BYTES_MAX = 3 * RESOURCE_BYTES_MAX;
const MISSING = { code: "ProcessMissing", message: "its host no longer runs it" };

/** Turns what hosts report, and their silence, into turns of their servers. */
export class HostListener {
  constructor(private readonly parts: ListenerParts) {}

  /** Without room only acknowledgements are taken, and the pages of an inventory that was asked for. */
  receive(host: string, batch: ReportBatch, hasRoom: boolean): void {
    const { session, acknowledged, reports = [], inventory, orphans = [] } = batch;
    const { links, later, ports } = this.parts;
    // The agent sends again, by when its heartbeat will have been heard.
    const known = links.directory.find(host);
    if (known?.heartbeat?.session !== session || known.liveness !== "Ready") return;
    const link = links.linkTo(host);
    const inSession = (work: () => void): void =>
      later(() => link.session === session && links.links.get(host) === link && work());

    for (const id of acknowledged ?? []) link.unacknowledged.delete(id);
    const sync = inventory && link.sync?.id === inventory.id ? link.sync : undefined;
    if (!hasRoom && (!sync || !inventory || sync.pages.has(inventory.page))) return;
    for (const report of reports) {
      sync?.unseen.delete(report.server.uid);
      inSession(() => this.apply(link, report));
    }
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
  }

  /** Drops the servers of a host that the user has deleted, and then calls `done`. */
  forgetHost(host: string, done: () => void): void {
    const { links, later } = this.parts;
    const isBack = (): boolean => {
      const known = links.directory.find(host);
      return known?.liveness === "Ready" && known.heartbeat !== undefined;
    };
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

  private judge(link: HostLink, uid: string): void {
    const record = this.parts.links.recordOn(link, uid);
    if (!record || isOver(record.state) || link.liveness === "Ready" || link.liveness === "Silent") return;
    if (!isHeld(record.state)) this.tell(link, record, [{ type: "host.absent" }]);
    else if (link.liveness === "Lost" && !record.data.lost) this.tell(link, record, [{ type: "host.lost" }]);
  }

  private tell({ sender }: HostLink, to: ServerRecord | undefined, messages: Message[]): void {
    if (to && messages.length > 0) this.parts.run(messages.map((message) => ({ to, from: sender, message })));
  }

  private apply(link: HostLink, report: ServerReport): void {
    const { links, store } = this.parts;
    const { uid } = report.server;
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
      });
      this.tell(link, record, events);
      if (events.length === 0 && report.seen?.revision !== links.revisionOf(link, uid, links.setOf(record)))
        link.changed.add(uid);
    }
    if (isFinished) link.toForget.add(uid);
    else if (!record) link.others.set(uid, { type: "describe", uid });
    links.owe(link);
  }

  private adopt(
    link: HostLink,
    { report, spec, labels, annotations }: NonNullable<ReportBatch["orphans"]>[number],
  ): void {
    const { links, store, shard, ports, run } = this.parts;
    const { server, seen, attempt } = report;
    if (link.servers.has(server.uid)) return;
    const address = { kind: "GameServer", namespace: server.namespace, name: server.name, pool: server.pool } as const;
    const parsed = defaultedGameServerSpecSchema.safeParse(spec);
    const name = store.read(address) ? `${server.name.slice(0, 50)}-adopted-${server.uid.slice(0, 4)}` : server.name;
    const isMisnamed = dnsLabelError(server.namespace) ?? nameError(name) ?? (server.pool && nameError(server.pool));
    const isTaken = store.read({ ...address, name }) !== undefined;
    const isTooLarge = exceededLimit([spec, labels, annotations], ADOPTED_BYTES_MAX) !== undefined;
    if (
      !parsed.success ||
      isMisnamed ||
      isTaken ||
      isTooLarge ||
      shardOf(address, ports.journal.shardCount) !== shard
    ) {
      return ports.log.warn({ host: link.host, server }, "a host runs a server that cannot be adopted");
    }
    const message: Message = {
      type: "server.adopt",
      uid: server.uid,
      host: link.host,
      address: links.directory.find(link.host)?.heartbeat?.address,
      ports: report.ports ?? [],
      attempt,
      spec: spec as typeof parsed.data,
      labels,
      annotations,
      allocations: seen?.allocations ?? 0,
      lastStep: seen?.lastStep ?? 0,
    };
    run([{ to: { ...address, name }, from: link.sender, message }]);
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
