/** How many hosts a pool needs: the fewest on which every server, and the headroom, has a place. */
import type { PoolDemand } from "../../protocol/messages/index.js";
import type { HostPoolData, Reason, RecordOf } from "../../protocol/records/index.js";
import { OS_LABEL } from "../../protocol/resources/host-matching.js";
import { parsePercent, parseQuantity } from "../../protocol/resources/index.js";
import type { HostOffer } from "../env.js";
import { isClosedByOther, useOf } from "../host/pooled.js";
import { needOf, obstacleAt, roomAt, takeRoom, type Newcomer } from "../pool/placement.js";
import { isExpected, labelsDueIn, labelsOf } from "./machines.js";
import type { Census, HostLoad, Workload } from "./workloads.js";

type Pool = RecordOf<"HostPool">;

/** The size of an agent's default range. */
const PORTS_EACH = 1001;

const copyOf = (offer: HostOffer): HostOffer => ({ ...offer, free: { ...offer.free, ports: { ...offer.free.ports } } });
const sumOver = (hosts: string[], { onHost }: Workload): number =>
  hosts.reduce((sum, host) => sum + (onHost.get(host) ?? 0), 0);

/** Silence that is short, or may be the control plane's own fault, buys no machine. */
const isPresent = ({ record: { state } }: HostLoad): boolean => state === "Ready" || state === "Silent";

const rangesOf = ({ spec }: Newcomer): string[] => Object.keys(needOf(spec).ports);

/** What one more machine would offer. Until one has shown its port ranges, it is taken to have those of `servers`. */
function newOfferOf({ name, data: { spec, sample } }: Pool, servers: Newcomer[]): HostOffer {
  const stated = {
    ports: Object.fromEntries(servers.flatMap(rangesOf).map((range) => [range, PORTS_EACH])),
    cpuMillis: Math.round(1000 * (parseQuantity(spec.host.cpu) ?? 0)),
    memoryBytes: parseQuantity(spec.host.memory),
  };
  const labels = { [OS_LABEL]: "linux", ...sample?.labels, ...labelsOf(name, spec) };
  return { name: "", labels, abilities: sample?.abilities, free: sample?.capacity ?? stated, servers: 0 };
}

/** Why a new machine of the pool would not take such a server. */
export function misfitOf(server: Newcomer, pool: Pool): Reason | undefined {
  return obstacleAt(newOfferOf(pool, [server]), 0, server);
}

/** Takes the room of as many as fit, and returns how many did not. */
function place(workload: Workload, count: number, offers: HostOffer[]): number {
  let left = count;
  for (const offer of offers) {
    if (left === 0) break;
    const fitting = Math.min(left, roomAt(offer, workload.onHost.get(offer.name) ?? 0, workload));
    takeRoom(offer.free, needOf(workload.spec), fitting);
    left -= fitting;
  }
  return left;
}

/** What the pools share: the free room of hosts that are in no pool, and the servers that wait. */
interface Commons {
  unpooled: HostOffer[];
  waiting: Map<Workload, number>;
}

/** Servers that need a place whatever the pool's size. Those that wait have been refused by every host outside it. */
interface Extra {
  movable: number;
  waiting: number;
  /** Those of `waiting` that machines are bought for. */
  boughtFor: number;
}

class Packing {
  /** The pool's machines that can take servers, the most worth keeping first. */
  usable: HostOffer[];
  readonly unfit: string[] = [];
  readonly extras = new Map<Workload, Extra>();
  private readonly newOffer: HostOffer;

  constructor(
    pool: Pool,
    private readonly census: Census,
    private readonly commons: Commons,
  ) {
    const { spec, machines, sample } = pool.data;
    this.newOffer = newOfferOf(pool, census.workloads);
    const labelsDue = labelsDueIn(pool.name, spec);
    const labels = new Map(machines.map((machine) => [machine.name, labelsDue(machine)]));
    const joined = machines.flatMap(({ name, stage }) => (stage !== "Returning" && census.hosts.get(name)) || []);
    const isRetiring = (name: string): boolean =>
      machines.some((each) => each.name === name && each.stage === "Retiring");
    const isClosing = ({ record }: HostLoad): number => Number(useOf(record.data) !== "open");
    const present = joined
      .filter((load) => isPresent(load) && !isClosedByOther(load.record.data) && !isRetiring(load.record.name))
      .sort(
        (left, right) =>
          isClosing(left) - isClosing(right) || right.staying - left.staying || right.servers - left.servers,
      );
    const coming = machines.filter((each) => isExpected(each) && !census.hosts.has(each.name));
    this.usable = [
      ...present.map(({ offer }) => ({ ...offer, labels: { ...offer.labels, ...labels.get(offer.name) } })),
      ...coming.map(({ name }) => ({ ...this.newOffer, name })),
    ];

    const drained = joined.filter(({ record }) => isClosedByOther(record.data) && record.data.spec.drain);
    const evicted = drained.map(({ record }) => record.name);
    const served = [...commons.unpooled, ...this.usable].map(({ name }) => name);
    const percent = parsePercent(spec.headroom) ?? 0;
    let asked = 0;
    for (const workload of census.workloads.filter((each) => roomAt(this.newOffer, 0, each) > 0)) {
      const [waiting, moving] = [commons.waiting.get(workload) ?? 0, sumOver(evicted, workload)];
      // A range's name may be a typing error, so one machine finds out whether it exists.
      const isTrial = !sample && rangesOf(workload).some((range) => range !== "default");
      const boughtFor = isTrial ? Math.min(waiting, roomAt(this.newOffer, 0, workload)) : waiting;
      // Rounded over all sets together, or each of many small ones would add a server.
      const spareBefore = Math.ceil((asked * percent) / 100);
      asked += sumOver(served, workload) + moving + boughtFor;
      const spare = isTrial ? 0 : Math.ceil((asked * percent) / 100) - spareBefore;
      this.extras.set(workload, { movable: moving + spare, waiting, boughtFor });
    }
    this.setAsideUnfit(spec.maxHosts);
  }

  /** As after an edit that makes machines larger. Kept, they would hold the pool at its maximum for ever. */
  private setAsideUnfit(maxHosts: number): void {
    const waiting = [...this.extras].flatMap(([workload, { boughtFor }]) => (boughtFor > 0 ? workload : []));
    const isUnfit = (offer: HostOffer): boolean =>
      this.census.hosts.get(offer.name)?.servers === 0 && waiting.every((each) => roomAt(offer, 0, each) === 0);
    const unfit = waiting.length > 0 ? this.usable.filter(isUnfit) : [];
    if (unfit.length === 0 || this.tryWith(maxHosts).left.size === 0) return;
    this.unfit.push(...unfit.map(({ name }) => name));
    this.usable = this.usable.filter((offer) => !unfit.includes(offer));
  }

  /** Keeps the first so many hosts, with new ones after those that there are. */
  tryWith(hosts: number): { left: Map<Workload, number>; unpooled: HostOffer[] } {
    const unpooled = this.commons.unpooled.map(copyOf);
    const kept = Array.from({ length: hosts }, (_none, index) => copyOf(this.usable[index] ?? this.newOffer));
    const dropped = this.usable.slice(hosts).map(({ name }) => name);
    const left = new Map<Workload, number>();
    for (const workload of this.census.workloads) {
      const { movable = 0, boughtFor = 0 } = this.extras.get(workload) ?? {};
      const unplaced = place(
        workload,
        place(workload, movable + sumOver(dropped, workload), unpooled) + boughtFor,
        kept,
      );
      if (unplaced > 0) left.set(workload, unplaced);
    }
    return { left, unpooled };
  }

  /** One more than `most`, if so many are too few. */
  fewestHosts(most: number): number {
    let [low, high] = [0, most + 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.tryWith(middle).left.size === 0) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}

function commonsOf(pools: Pool[], { hosts, workloads }: Census): Commons {
  const pooled = new Set(pools.flatMap(({ data }) => data.machines.map(({ name }) => name)));
  const isOpen = ({ record }: HostLoad): boolean => record.state === "Ready" && useOf(record.data) === "open";
  return {
    unpooled: [...hosts.values()]
      .filter((load) => !pooled.has(load.record.name) && isOpen(load))
      .map(({ offer }) => offer),
    waiting: new Map(workloads.map((workload) => [workload, workload.waiting])),
  };
}

const canDeliver = ({ state, data }: Pool): boolean =>
  !data.setback && data.meta.deletedAt === undefined && state !== "InDoubt";

function spareHostsOf({ headroom }: HostPoolData["spec"]): number {
  return typeof headroom === "number" ? headroom : 0;
}

/**
 * Pools are served in the order of their names, so that two never buy for one server. What a pool cannot deliver, being
 * at its maximum or in trouble, passes on to the next.
 */
export function planDemand(pool: Pool, pools: Pool[], census: Census): PoolDemand {
  const commons = commonsOf(pools, census);
  const earlier = pools.filter((each) => each.name < pool.name && canDeliver(each));
  for (const each of earlier.sort((left, right) => (left.name < right.name ? -1 : 1))) {
    const packing = new Packing(each, census, commons);
    const { maxHosts } = each.data.spec;
    const { left, unpooled } = packing.tryWith(Math.min(maxHosts, packing.fewestHosts(maxHosts)));
    commons.unpooled = unpooled;
    for (const [workload, { waiting }] of packing.extras)
      commons.waiting.set(workload, Math.min(waiting, left.get(workload) ?? 0));
  }
  const { spec } = pool.data;
  const packing = new Packing(pool, census, commons);
  return {
    usable: packing.usable.map(({ name }) => name),
    unfit: packing.unfit,
    hosts: packing.fewestHosts(spec.maxHosts) + spareHostsOf(spec),
    waiting: [...packing.extras.values()].reduce((sum, { waiting }) => sum + waiting, 0),
  };
}
