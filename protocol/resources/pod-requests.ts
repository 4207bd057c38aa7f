import type { Container, PodSpec } from "./pod.js";
import { parseShifted, type Quantity } from "./quantities.js";

function roundedUp(quantity: Quantity | undefined, shift: number): number | undefined {
  const value = quantity === undefined ? undefined : parseShifted(quantity, shift);
  return value === undefined ? undefined : Math.ceil(value);
}

export function memoryLimitBytes(container: Container): number | undefined {
  return roundedUp(container.resources?.limits?.memory, 0);
}

export function cpuLimitMillis(container: Container): number | undefined {
  return roundedUp(container.resources?.limits?.cpu, 3);
}

export const CPU_PERIOD_MICROSECONDS = 100_000;
/** The kernel's bounds. */
const CPU_QUOTA_MIN = 1000;
const CPU_SHARES = { min: 2, max: 262_144 };

/** A CPU limit as Kubernetes gives it to the kernel: microseconds in each period. */
export function cpuQuota(limitMillis: number): number {
  return Math.max(CPU_QUOTA_MIN, (limitMillis * CPU_PERIOD_MICROSECONDS) / 1000);
}

/** A CPU request as Kubernetes gives it to the kernel. */
export function cpuShares(requestMillis: number): number {
  return Math.min(CPU_SHARES.max, Math.max(CPU_SHARES.min, Math.floor((requestMillis * 1024) / 1000)));
}

export function isSidecar(initContainer: Container): boolean {
  return initContainer.restartPolicy === "Always";
}

/** The most that runs at once: an init container with the sidecars before it, or the containers with all sidecars. */
function peak({ containers, initContainers = [] }: PodSpec, request: (container: Container) => number): number {
  let sidecars = 0;
  let duringInit = 0;
  for (const container of initContainers) {
    duringInit = Math.max(duringInit, sidecars + request(container));
    if (isSidecar(container)) sidecars += request(container);
  }
  const afterInit = containers.reduce((sum, container) => sum + request(container), sidecars);
  return Math.max(duringInit, afterInit);
}

export interface ResourceRequests {
  cpuMillis: number;
  memoryBytes: number;
}

/** What a host must have free. As in Kubernetes, a limit stands in for a missing request. */
export function resourceRequests(podSpec: PodSpec): ResourceRequests {
  const total = (name: string, shift: number): number => {
    const amountIn = (amounts: Record<string, Quantity> | undefined): number | undefined =>
      roundedUp(amounts?.[name], shift);
    const ofContainers = peak(
      podSpec,
      ({ resources }) => amountIn(resources?.requests) ?? amountIn(resources?.limits) ?? 0,
    );
    const { requests, limits } = podSpec.resources ?? {};
    return Math.max(ofContainers, amountIn(requests) ?? (ofContainers > 0 ? 0 : (amountIn(limits) ?? 0)));
  };
  return { cpuMillis: total("cpu", 3), memoryBytes: total("memory", 0) };
}

/** The most that a server may use once it runs. An amount is absent if one of its containers has no such limit. */
export function resourceLimits(podSpec: PodSpec): Partial<ResourceRequests> {
  const running = [...podSpec.containers, ...(podSpec.initContainers ?? []).filter(isSidecar)];
  const total = (limitOf: (container: Container) => number | undefined): number | undefined => {
    const sum = running.reduce((all, each) => all + (limitOf(withPodLimits(each, podSpec)) || Infinity), 0);
    return Number.isFinite(sum) ? sum : undefined;
  };
  return { cpuMillis: total(cpuLimitMillis), memoryBytes: total(memoryLimitBytes) };
}

/** The disk that a host must have to spare. A limit is often far above the use, so only a request counts. */
export function storageRequestBytes(podSpec: PodSpec): number {
  return peak(podSpec, ({ resources }) => roundedUp(resources?.requests?.["ephemeral-storage"], 0) ?? 0);
}

/** The container, with the Pod's limits where it has none of its own. */
export function withPodLimits(container: Container, { resources }: PodSpec): Container {
  if (!resources?.limits) return container;
  const limits = { ...resources.limits, ...container.resources?.limits };
  return { ...container, resources: { ...container.resources, limits } };
}
