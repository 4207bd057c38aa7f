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
  return {
    cpuMillis: peak(podSpec, (each) => roundedUp(each.resources?.requests?.cpu, 3) ?? cpuLimitMillis(each) ?? 0),
    memoryBytes: peak(podSpec, (each) => roundedUp(each.resources?.requests?.memory, 0) ?? memoryLimitBytes(each) ?? 0),
  };
}
