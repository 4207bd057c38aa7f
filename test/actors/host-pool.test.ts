import fc from "fast-check";
import { expect, test } from "vitest";
import { planDemand } from "../../actors/host-pool/demand.js";
import { directHosts } from "../../actors/host-pool/orders.js";
import { afterFailure } from "../../actors/host-pool/setbacks.js";
import { needOf } from "../../actors/pool/placement.js";
import type { Setback } from "../../protocol/records/index.js";
import { admitted, container, gameServer, podOf, SEEDED } from "../protocol/resources/samples.js";
import { hostPool } from "../support/world/cloud.js";

const CORES = 8;

function poolOf(spec: object = {}): any {
  const admittedSpec = admitted(hostPool("eu", { maxHosts: 1000, host: { cpu: CORES, memory: "32Gi" }, ...spec })).spec;
  return { name: "eu", state: "Steady", data: { meta: {}, spec: admittedSpec, machines: [] } };
}

function hostsFor(sets: [cpuMillis: number, waiting: number][], spec?: object): number {
  const workloads = sets.map(([cpuMillis, waiting]) => {
    const containers = [container({ resources: { requests: { cpu: `${cpuMillis}m` } } })];
    return { namespace: "default", spec: admitted(gameServer(podOf({ containers }))).spec, onHost: new Map(), waiting };
  });
  workloads.sort((left, right) => needOf(right.spec).cpuMillis - needOf(left.spec).cpuMillis);
  const pool = poolOf(spec);
  return planDemand(pool, [pool], { workloads, hosts: new Map() }).hosts;
}

const set = fc.tuple(fc.integer({ min: 50, max: 1000 * CORES }), fc.nat(100));
const FEW = { ...SEEDED, numRuns: 60 };

test("servers of one size get exactly the machines that hold them and their headroom", () => {
  fc.assert(
    fc.property(set, fc.nat(100), ([cpuMillis, waiting], percent) => {
      const servers = waiting + Math.ceil((waiting * percent) / 100);
      const each = Math.floor((1000 * CORES) / cpuMillis);
      expect(hostsFor([[cpuMillis, waiting]], { headroom: `${percent}%` })).toBe(Math.ceil(servers / each));
    }),
    FEW,
  );
});

test("mixed servers get enough machines, and never more than each set would alone", () => {
  fc.assert(
    fc.property(fc.array(set, { maxLength: 5 }), (sets) => {
      const cores = sets.reduce((sum, [cpuMillis, waiting]) => sum + (cpuMillis * waiting) / 1000, 0);
      expect(hostsFor(sets)).toBeGreaterThanOrEqual(Math.ceil(cores / CORES - 1e-9));
      expect(hostsFor(sets)).toBeLessThanOrEqual(sets.reduce((sum, each) => sum + hostsFor([each]), 0));
    }),
    FEW,
  );
});

test("many small sets share one headroom", () => {
  expect(hostsFor(Array(14).fill([1000, 1]), { headroom: "10%" })).toBe(2);
});

test.each([
  [{}, 0, true],
  [{}, 1, false],
  // After a restore, the records may not show its matches.
  [{ doubtedSince: 0 }, 0, false],
])("a lost host of a machine %j with %i matches on record is given up: %s", (doubt, staying, isGivenUp) => {
  const machines = [{ name: "eu-x7k2p", stage: "Running", ...doubt }];
  const hosts = { "eu-x7k2p": { uid: "1", state: "Lost", use: "open", hasLabels: true, servers: staying, staying } };
  const orders = [
    ...directHosts(poolOf().data, { machines, survey: { hosts } } as any, { now: 1e6, self: { name: "eu" } } as any),
  ];
  expect(orders.map(({ message }: any) => message)).toEqual(
    isGivenUp ? [{ type: "host.retire", uid: "1", isGone: true }] : [],
  );
});

test("the wait after failed rounds doubles from 15 s to 10 minutes", () => {
  let setback: Setback | undefined;
  const waits = Array.from({ length: 8 }, (_none, now) => {
    setback = afterFailure(setback, { askedAt: now } as any, { cause: "refused", message: "" }, now);
    return (setback.retryAt - now) / 1000;
  });
  expect(waits).toEqual([15, 30, 60, 120, 240, 480, 600, 600]);
});
