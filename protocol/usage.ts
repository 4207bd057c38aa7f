/** What the API tells of the CPU and memory in use. It is asked of the hosts each time, and is stored nowhere. */

/** An absent amount is unlimited. */
export interface Amounts {
  cpuMillis?: number;
  memoryBytes?: number;
}

/** Both amounts are null, and never 0, if they could not be measured. `unknown` then says why. */
export interface Use {
  cpuMillis: number | null;
  memoryBytes: number | null;
  unknown?: string;
}

/** Its use is that of the whole machine, games or not. */
export interface HostUsage extends Use {
  name: string;
  /** The size of that machine. Absent if the use is unknown. */
  machine?: Required<Amounts>;
  /** What those of its servers that could be measured use together. Absent if the host's use is unknown. */
  games?: Required<Amounts>;
  /** What its servers may request in all. */
  capacity: Amounts;
  /** What they do request. */
  requests: Required<Amounts>;
  /** The sum of the limits that they have. */
  limits: Required<Amounts>;
  servers: number;
}

export interface ServerUsage extends Use {
  name: string;
  namespace: string;
  fleet?: string;
  host: string;
  state: string;
  requests: Required<Amounts>;
  /** The sum over its containers. Absent if one of them has no such limit. */
  limits: Amounts;
  /** From 0 to 1: in how many of the kernel's periods it was held back at its CPU limit. Absent if it has none. */
  throttled?: number;
}

/** Sorted by namespace and name. Servers that have no process yet, or no longer, are left out. */
export interface UsageList<Item extends Use> {
  items: Item[];
}

const ROOT = "/apis/stadion.dev/v1alpha1";

/** It takes `?name=`. */
export const HOST_USAGE_PATH = `${ROOT}/usage/hosts`;

/** Without a namespace, it spans all of them. It takes `?name=`, `?fleet=` and `?host=`. */
export function serverUsagePath(namespace?: string): string {
  return `${ROOT}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ""}/usage/gameservers`;
}
