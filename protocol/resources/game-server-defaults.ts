import type { DefaultedGameServerSpec, DefaultedPort, GameServerPort, GameServerSpec } from "./game-server.js";
import { mapValues } from "./json.js";

const DEFAULT_PORT_RANGE = "default";
export const DEFAULT_CAPACITY = 1000;
export const DEFAULT_GRACE_SECONDS = 30;

export function gameContainerName({ container, template }: GameServerSpec): string {
  const [first, second] = template.spec.containers;
  return first && !second ? first.name : (container ?? "");
}

/** A TCPUDP port keeps its place as `<name>-tcp`; its `<name>-udp` twin goes to the end of the list. */
function defaultPorts(ports: GameServerPort[], gameContainer: string): DefaultedPort[] {
  const inPlace: DefaultedPort[] = [];
  const twins: DefaultedPort[] = [];
  for (const port of ports) {
    const filled = {
      ...port,
      name: port.name ?? "",
      range: port.range || DEFAULT_PORT_RANGE,
      portPolicy: port.portPolicy ?? "Dynamic",
      container: port.container || gameContainer,
    };
    if (port.protocol === "TCPUDP") {
      inPlace.push({ ...filled, name: `${filled.name}-tcp`, protocol: "TCP" });
      twins.push({ ...filled, name: `${filled.name}-udp`, protocol: "UDP" });
    } else {
      inPlace.push({ ...filled, protocol: port.protocol ?? "UDP" });
    }
  }
  return [...inPlace, ...twins];
}

/** The index of the `-tcp` port whose number the `-udp` port at `index` shares, or -1. */
export function tcpTwinIndex(ports: readonly DefaultedPort[], index: number): number {
  const port = ports[index];
  if (port?.protocol !== "UDP" || !port.name.endsWith("-udp")) return -1;
  const name = `${port.name.slice(0, -"-udp".length)}-tcp`;
  return ports.findIndex(
    (other) =>
      other.name === name &&
      other.protocol === "TCP" &&
      other.portPolicy === port.portPolicy &&
      other.range === port.range,
  );
}

export function defaultCountersAndLists({
  counters,
  lists,
}: Pick<GameServerSpec, "counters" | "lists">): Pick<DefaultedGameServerSpec, "counters" | "lists"> {
  return {
    ...(counters && {
      counters: mapValues(counters, ({ count = 0, capacity = DEFAULT_CAPACITY }) => ({ count, capacity })),
    }),
    ...(lists && { lists: mapValues(lists, ({ capacity = DEFAULT_CAPACITY, values = [] }) => ({ capacity, values })) }),
  };
}

/** Fills in every default. Applying it twice changes nothing, and the Pod template is shared, not copied. */
export function defaultGameServerSpec(spec: GameServerSpec): DefaultedGameServerSpec {
  const { counters, lists, health, sdkServer, ...rest } = spec;
  const container = gameContainerName(spec);
  return {
    ...rest,
    container,
    ports: defaultPorts(spec.ports ?? [], container),
    health: {
      disabled: health?.disabled ?? false,
      initialDelaySeconds: health?.initialDelaySeconds ?? 5,
      periodSeconds: health?.periodSeconds || 5,
      failureThreshold: health?.failureThreshold || 3,
    },
    scheduling: spec.scheduling ?? "Packed",
    sdkServer: {
      logLevel: sdkServer?.logLevel ?? "Info",
      grpcPort: sdkServer?.grpcPort ?? 9357,
      httpPort: sdkServer?.httpPort ?? 9358,
    },
    eviction: { safe: spec.eviction?.safe ?? "Never" },
    ...defaultCountersAndLists({ counters, lists }),
  };
}
