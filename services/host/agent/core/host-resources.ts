import type { Room } from "../../../../protocol/messages/host-reports.js";
import type { Fault, Placement } from "../../../../protocol/messages/host-runtime.js";
import {
  resourceRequests,
  storageRequestBytes,
  type DefaultedGameServerSpec,
  type ResourceRequests,
  type StatusPort,
} from "../../../../protocol/resources/index.js";
import { PortTable, type PortRanges } from "./port-table.js";

type Amounts = ResourceRequests & { storageBytes: number };
/** An absent amount is unlimited. */
export type Capacity = Partial<Amounts>;

const mebibytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)}Mi`;

/** The ports, CPU, memory and disk that a host's servers have claimed. */
export class HostResources {
  readonly ports: PortTable;
  private readonly claimed: Amounts = { cpuMillis: 0, memoryBytes: 0, storageBytes: 0 };
  private readonly requests = new WeakMap<DefaultedGameServerSpec, Amounts>();

  constructor(
    ranges: PortRanges,
    private readonly limits: Capacity,
  ) {
    this.ports = new PortTable(ranges);
  }

  capacity(): Room {
    return { ports: this.ports.capacity(), ...this.limits };
  }

  free(): Room {
    return {
      ports: this.ports.free(),
      cpuMillis: this.left("cpuMillis"),
      memoryBytes: this.left("memoryBytes"),
      storageBytes: this.left("storageBytes"),
    };
  }

  claim(spec: DefaultedGameServerSpec): { ports: StatusPort[] } | { refusal: Fault } {
    const { cpuMillis, memoryBytes, storageBytes } = this.requestsOf(spec);
    const cpuLeft = this.left("cpuMillis") ?? Infinity;
    const memoryLeft = this.left("memoryBytes") ?? Infinity;
    if (cpuMillis > cpuLeft) {
      const message = `not enough cpu: the server requests ${cpuMillis}m, and ${cpuLeft}m is free`;
      return { refusal: { code: "NotEnoughCpu", message } };
    }
    if (memoryBytes > memoryLeft) {
      const message = `not enough memory: the server requests ${mebibytes(memoryBytes)}, and ${mebibytes(memoryLeft)} is free`;
      return { refusal: { code: "NotEnoughMemory", message } };
    }
    const storageLeft = this.left("storageBytes") ?? Infinity;
    if (storageBytes > storageLeft) {
      const message = `not enough ephemeral-storage: the server requests ${mebibytes(storageBytes)}, and ${mebibytes(storageLeft)} is free`;
      return { refusal: { code: "NotEnoughStorage", message } };
    }
    const choice = this.ports.choose(spec.ports);
    if ("problem" in choice) return { refusal: { code: "NoFreePort", message: choice.problem } };
    this.count(spec, 1);
    return choice;
  }

  /** For a server that already runs, whether or not it still fits. */
  restore({ spec, ports }: Placement): void {
    this.ports.restore(spec.ports, ports);
    this.count(spec, 1);
  }

  release({ spec, ports }: Placement): void {
    this.ports.release(spec.ports, ports);
    this.count(spec, -1);
  }

  private left(resource: keyof Amounts): number | undefined {
    const limit = this.limits[resource];
    return limit === undefined ? undefined : Math.max(0, limit - this.claimed[resource]);
  }

  private count(spec: DefaultedGameServerSpec, sign: 1 | -1): void {
    const { cpuMillis, memoryBytes, storageBytes } = this.requestsOf(spec);
    this.claimed.cpuMillis += sign * cpuMillis;
    this.claimed.memoryBytes += sign * memoryBytes;
    this.claimed.storageBytes += sign * storageBytes;
  }

  private requestsOf(spec: DefaultedGameServerSpec): Amounts {
    const pod = spec.template.spec;
    const requests = this.requests.get(spec) ?? { ...resourceRequests(pod), storageBytes: storageRequestBytes(pod) };
    this.requests.set(spec, requests);
    return requests;
  }
}
