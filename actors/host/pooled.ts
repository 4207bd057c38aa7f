/** A HostPool closes and opens its hosts, and never opens one that somebody else has closed. */
import type { HostSetUse, HostUse } from "../../protocol/messages/index.js";
import type { HostData } from "../../protocol/records/index.js";
import type { HostSpec } from "../../protocol/resources/index.js";
import { afterUpdate, isSame, keepIfSame } from "../metadata.js";

const SPECS: Record<HostUse, HostSpec> = {
  open: {},
  cordoned: { unschedulable: true },
  draining: { unschedulable: true, drain: true },
};

export function useOf({ spec }: HostData): HostUse {
  return spec.drain ? "draining" : spec.unschedulable ? "cordoned" : "open";
}

export function isClosedByOther(host: HostData): boolean {
  return useOf(host) !== "open" && !isSame(host.spec, host.setByPool);
}

export function isEmptying(host: HostData): boolean {
  return useOf(host) === "cordoned" && !isClosedByOther(host);
}

export function followPool(host: HostData, { use, labels }: HostSetUse): Partial<HostData> {
  const meta = { ...host.meta, labels: { ...host.meta.labels, ...labels } };
  if (isClosedByOther(host)) return afterUpdate(host, { meta, spec: host.spec });
  return { ...afterUpdate(host, { meta, spec: SPECS[use] }), setByPool: keepIfSame(host.setByPool, SPECS[use]) };
}
