/** Measures what a host and its servers use. It does nothing until it is asked. */
import { cpus, freemem, totalmem } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Placement } from "../../../../protocol/messages/host-runtime.js";
import type { FleetUse, ServerUse, UsageReply, UsageRequest } from "../../../../protocol/messages/host-usage.js";
import { resourceRequests } from "../../../../protocol/resources/pod-requests.js";
import type { Counters, ServerCounters } from "../../keeper/index.js";

/** Ten of the kernel's periods for a CPU limit. */
const WINDOW_MS_MIN = 1000;

/** An engine with many containers may take longer than a gateway waits. The answer is then the last, if that is recent. */
const PATIENCE_MS = 3000;
const STALE_MS = 30_000;

interface Reading {
  at: number;
  machine: { cores: number; busy: number; all: number };
  servers: ServerCounters;
}

const sum = <Item>(items: Item[], of: (item: Item) => number): number =>
  items.reduce((total, item) => total + of(item), 0);

function readMachine(): Reading["machine"] {
  const times = cpus().map((core) => core.times);
  const busy = sum(times, ({ user, nice, sys, irq }) => user + nice + sys + irq);
  return { cores: times.length, busy, all: busy + sum(times, ({ idle }) => idle) };
}

function useOf(before: Map<string, Counters>, now: Map<string, Counters>, beforeAt: number): ServerUse {
  const parts = [...now].map(([key, is]) => {
    const was = before.get(key);
    // One that is new, or has begun again, has used all of it since.
    const since = (of: (counters: Counters) => number): number =>
      was && of(was) <= of(is) ? of(is) - of(was) : of(is);
    const periods = since((each) => each.periods?.all ?? 0);
    const throttled = is.periods && since((each) => each.periods?.throttled ?? 0) / Math.max(1, periods);
    const elapsedMs = Math.max(1, is.at - (was?.at ?? beforeAt));
    return { millis: since((each) => each.cpuMicroseconds) / elapsedMs, bytes: is.memoryBytes, throttled };
  });
  const shares = parts.flatMap(({ throttled }) => throttled ?? []);
  return {
    cpuMillis: Math.round(sum(parts, ({ millis }) => millis)),
    memoryBytes: sum(parts, ({ bytes }) => bytes),
    ...(shares.length > 0 && { throttled: Math.round(100 * Math.max(...shares)) / 100 }),
  };
}

function fleetsOf(placements: Placement[], servers: Record<string, ServerUse>): FleetUse[] {
  const fleets = new Map<string, FleetUse>();
  for (const { server, spec } of placements) {
    const use = servers[server.uid];
    if (!use) continue;
    const { namespace, pool: name } = server;
    const none = { cpuMillis: 0, memoryBytes: 0 };
    const fresh = { namespace, name, servers: 0, used: { ...none }, max: { ...none }, requests: { ...none } };
    const fleet: FleetUse = fleets.get(`${namespace}/${name}`) ?? fresh;
    fleets.set(`${namespace}/${name}`, fleet);
    const requests = resourceRequests(spec.template.spec);
    fleet.servers++;
    for (const key of ["cpuMillis", "memoryBytes"] as const) {
      fleet.used[key] += use[key];
      fleet.max[key] = Math.max(fleet.max[key], use[key]);
      fleet.requests[key] += requests[key];
    }
    if (use.throttled !== undefined) fleet.max.throttled = Math.max(fleet.max.throttled ?? 0, use.throttled);
  }
  return [...fleets.values()];
}

export class UsageMeter {
  private last?: Reading;
  private measuring?: Promise<Required<UsageReply>>;
  private latest?: { at: number; elapsedMs: number; reply: Required<UsageReply> };

  constructor(
    private readonly running: () => Placement[],
    private readonly count: (placements: Placement[]) => Promise<ServerCounters>,
  ) {}

  async read({ windowMs, withServers }: UsageRequest): Promise<UsageReply> {
    const { servers, ...totals } = await this.recent(windowMs);
    return withServers ? { ...totals, servers } : totals;
  }

  /** However many ask, the host is read about once a second at most. */
  private async recent(windowMs: number): Promise<Required<UsageReply>> {
    const { latest } = this;
    const ageMs = performance.now() - (latest?.at ?? -Infinity);
    if (latest && ageMs < WINDOW_MS_MIN && latest.elapsedMs <= windowMs && !this.hasNewServers()) return latest.reply;
    this.measuring ??= this.measure(windowMs).finally(() => (this.measuring = undefined));
    if (!latest || ageMs > STALE_MS) return this.measuring;
    return Promise.race([this.measuring, sleep(PATIENCE_MS, latest.reply, { ref: false })]);
  }

  private hasNewServers(): boolean {
    return this.running().some(({ server }) => !this.last?.servers.has(server.uid));
  }

  private async take(): Promise<Reading> {
    const placements = this.running();
    const servers = await this.count(placements);
    for (const { server } of placements) if (!servers.has(server.uid)) servers.set(server.uid, new Map());
    return { at: performance.now(), machine: readMachine(), servers };
  }

  private async measure(windowMs: number): Promise<Required<UsageReply>> {
    const recent = this.last && performance.now() - this.last.at <= windowMs ? this.last : undefined;
    const first = recent && !this.hasNewServers() ? recent : await this.take();
    await sleep(Math.max(0, first.at + WINDOW_MS_MIN - performance.now()));
    const now = (this.last = await this.take());
    const servers: Record<string, ServerUse> = {};
    for (const [uid, counters] of now.servers) {
      const from = recent?.servers.get(uid)?.size ? recent : first;
      const before = from.servers.get(uid);
      if (counters.size > 0) servers[uid] = useOf(before ?? new Map<string, Counters>(), counters, from.at);
    }
    const start = recent ?? first;
    const busy = (now.machine.busy - start.machine.busy) / Math.max(1, now.machine.all - start.machine.all);
    const machine = { cpuMillis: 1000 * now.machine.cores, memoryBytes: totalmem() };
    const used = { cpuMillis: Math.max(0, Math.round(busy * machine.cpuMillis)), memoryBytes: totalmem() - freemem() };
    const reply = { machine, used, fleets: fleetsOf(this.running(), servers), servers };
    this.latest = { at: now.at, elapsedMs: now.at - start.at, reply };
    return reply;
  }
}
