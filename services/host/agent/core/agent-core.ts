import { decode, encode } from "../../../../protocol/codec.js";
import { decodeCommandBatch } from "../../../../protocol/messages/command-batch.js";
import { MESSAGE_VERSION } from "../../../../protocol/messages/envelope.js";
import { HEARTBEAT_EVERY_MS, type CommandBatch } from "../../../../protocol/messages/host-link.js";
import {
  KEEPER_SILENT,
  type ClaimVerdict,
  type HostClaim,
  type HostHeartbeat,
  type SpotNotice,
} from "../../../../protocol/messages/host-reports.js";
import { hostTopics, subjects } from "../../../../protocol/subjects.js";
import type { Bus, Cancel, Clock } from "../../../lib/bus/index.js";
import { ServerTable, type ServerTableOptions } from "./server-table.js";
import { ShardLink } from "./shard-link.js";

/** A change of free resources is sent after this delay, so that a burst of changes needs one heartbeat. */
const ANNOUNCE_AFTER_MS = 50;

export interface AgentCoreOptions extends ServerTableOptions {
  bus: Bus;
  clock: Clock;
  /** Higher than that of every earlier agent of this host. */
  session: number;
  address?: string;
  version?: string;
  machine?: HostHeartbeat["machine"];
  ping?(): HostHeartbeat["ping"];
  /** Without a term, no shard listens to this agent until the Host has admitted it. */
  claim?: HostClaim;
  admitted?(term: number): void;
  /** Another agent has the name. This one has stopped. */
  refused?(message: string): void;
  /** Logs or files of ended servers would be lost with the host's disk. */
  hasFilesToStore?(): boolean;
  /** The host is empty, and is being deleted. This agent has stopped. */
  retired?(): void;
  spotProblem?(): string | undefined;
}

export interface AgentCore {
  /** Call when the connection is back, since heartbeats were lost with the last one. */
  announce(): void;
  spotNotice(): SpotNotice | undefined;
  setSpotNotice(notice: SpotNotice | undefined): void;
  /** Stops sending and receiving at once, as if killed. The runtime and its games are untouched. */
  stop(): void;
}

/** The agent's logic. It does no I/O but through its options, so a simulation can run, kill and restart it. */
export function startAgentCore(options: AgentCoreOptions): AgentCore {
  const { bus, clock, name, session, runtime, address, labels = {}, version = "" } = options;
  const links = new Map<number, ShardLink>();
  let { claim } = options;
  let beat = 0;
  let cancelBeat: Cancel | undefined;
  let isHeartbeatEarly = false;
  let isStopped = false;

  function linkTo(shard: number): ShardLink {
    let link = links.get(shard);
    if (!link) {
      const subject = subjects.fromHost(name, hostTopics.reports(shard));
      link = new ShardLink(clock, session, (data) => bus.publish(subject, data));
      links.set(shard, link);
    }
    return link;
  }

  function retirement(): HostHeartbeat["retirement"] {
    const { retirement: number } = table.summary();
    if (number === undefined) return undefined;
    if (!table.isEmpty || options.problem?.()?.code === KEEPER_SILENT) return { number, waitsFor: "servers" };
    return { number, waitsFor: options.hasFilesToStore?.() ? "files" : "nothing" };
  }

  function sendHeartbeat(): void {
    cancelBeat?.();
    cancelBeat = clock.after(HEARTBEAT_EVERY_MS, sendHeartbeat);
    isHeartbeatEarly = false;
    const heartbeat: HostHeartbeat = {
      v: MESSAGE_VERSION,
      session,
      beat: ++beat,
      version,
      runtime: runtime.name,
      address,
      labels,
      abilities: options.abilities,
      machine: options.machine,
      shards: [...links].filter(([, link]) => link.servers.size > 0).map(([shard]) => shard),
      ...table.summary(),
      problem: options.problem?.(),
      retirement: retirement(),
      spotProblem: options.spotProblem?.(),
      ping: options.ping?.(),
      claim,
    };
    bus.publish(subjects.fromHost(name, hostTopics.heartbeat), encode(heartbeat));
  }

  function announceSoon(): void {
    if (isHeartbeatEarly || isStopped) return;
    isHeartbeatEarly = true;
    cancelBeat?.();
    cancelBeat = clock.after(ANNOUNCE_AFTER_MS, sendHeartbeat);
  }

  function receive(batch: CommandBatch): void {
    // The sender has not heard of this session yet, and learns of it from the heartbeat.
    if (batch.session !== session) return announceSoon();
    const link = linkTo(batch.shard);
    if (batch.v > MESSAGE_VERSION || !link.admit(batch)) return;
    for (const command of batch.commands) table.apply(command, batch);
    link.acknowledge(batch.id);
  }

  function hearVerdict(verdict: ClaimVerdict): void {
    if (verdict.session !== session) return;
    if ("refusal" in verdict) {
      stop();
      options.refused?.(verdict.refusal);
    } else if ("retired" in verdict) {
      // It may be late, and answer a retirement that was called off.
      const { number, waitsFor } = retirement() ?? {};
      if (number !== verdict.retired || waitsFor !== "nothing") return;
      stop();
      options.retired?.();
    } else if (claim && verdict.term > (claim.term ?? -1)) {
      claim = { ...claim, term: verdict.term };
      options.admitted?.(verdict.term);
      sendHeartbeat();
    }
  }

  function stop(): void {
    isStopped = true;
    for (const cancel of [...subscriptions, cancelBeat]) cancel?.();
    table.stop();
    for (const link of links.values()) link.stop();
  }

  const table = new ServerTable(options, linkTo, announceSoon);
  const subscriptions = [
    bus.subscribe(subjects.toHost(name, hostTopics.commands), ({ data }) => receive(decodeCommandBatch(data))),
    bus.subscribe(subjects.toHost(name, hostTopics.verdict), ({ data }) => hearVerdict(decode(data) as ClaimVerdict)),
  ];
  sendHeartbeat();
  return {
    stop,
    announce: announceSoon,
    spotNotice: () => table.summary().spotNotice,
    setSpotNotice: (notice) => table.setNotice(notice),
  };
}
