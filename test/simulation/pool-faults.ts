/** The deliberate faults that only a HostPool can show. */
import type { Tampering } from "./run.js";
import { hearing, storing, type DeliberateFault } from "./tampering.js";

function misreadingHosts(change: object): Tampering {
  return hearing(({ message }) => {
    if (message?.type !== "hostPool.surveyed") return;
    for (const host of Object.values<object>(message.result.hosts ?? {})) Object.assign(host, change);
  });
}

export const POOL_FAULTS: Record<string, DeliberateFault> = {
  "a pool takes a lost answer for a refusal": {
    breaks: "no-machine-leaks",
    make: () =>
      hearing(({ message }) => {
        if (message?.type === "hostPool.asked" && message.result.outcome === "unknown")
          message.result.outcome = "refused";
      }),
  },
  "a pool's hosts are not stored, so it takes their machines for ones that never joined": {
    breaks: "match-is-safe",
    says: "was given back during the match",
    firstSeed: 2,
    make: () => storing((changes) => changes.filter(({ kind, name }) => kind !== "Host" || !name.startsWith("cloud-"))),
  },
  "a deleted pool's machines keep their free servers": {
    breaks: "no-machine-leaks",
    says: "an emptying machine still offers",
    make: () =>
      hearing((body, world) => {
        if (world.all("HostPool")[0]?.data.meta.deletedAt) delete body.emptying;
      }),
  },
  "a pool buys past its maximum": {
    breaks: "machines-are-named",
    make: () =>
      hearing(({ message }) => {
        if (message?.spec?.maxHosts) Object.assign(message.spec, { minHosts: 9, maxHosts: 9 });
      }),
  },
  "a machine is drained before its free servers have been replaced": {
    breaks: "shrinking-keeps-ready",
    make: () => misreadingHosts({ moving: 0 }),
  },
  "a machine that joins short of disk counts as a good one": {
    breaks: "useless-machines-back-off",
    make: () => misreadingHosts({ isShortOfDisk: false }),
  },
};
