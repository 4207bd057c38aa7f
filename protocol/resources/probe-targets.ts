/** What a container's probes and hooks ask, and which of them a host can run. */
import type { GameServerSpec } from "./game-server.js";
import type { HttpGet, Probe } from "./pod-probes.js";
import type { Container } from "./pod.js";

export interface ProbedPort {
  /** Its place in the server's `ports`, if it is one of them. The runtime knows what the game was told for that. */
  index?: number;
  /** As the manifest has it. */
  number?: number;
}

export type Problem = [cause: string, remedy: string];

const HANDLERS = ["exec", "httpGet", "tcpSocket", "grpc"] as const;
const OWN_HOSTS = ["", "localhost", "127.0.0.1", "::1"];
const HEADER_NAME = /^[-!#$%&'*+.^_`|~\w]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
/** Its length is sent as one byte. */
const GRPC_SERVICE_BYTES_MAX = 127;

/** A name is that of one of the container's ports, or else of the server's. */
export function probedPort(
  port: number | string = "",
  container: Container,
  spec: GameServerSpec,
): ProbedPort | undefined {
  const { ports = [] } = spec;
  const number = /^\d+$/.test(String(port))
    ? Number(port)
    : container.ports?.find(({ name }) => name === port)?.containerPort;
  if (number === undefined) {
    const index = port === "" ? -1 : ports.findIndex(({ name }) => name === port || name === `${port}-tcp`);
    return index < 0 ? undefined : { index, number: ports[index]?.containerPort };
  }
  if (number < 1 || number > 65_535) return undefined;
  const alike = ports.filter(({ containerPort }) => containerPort === number);
  const declared = alike.find(({ protocol }) => protocol === "TCP") ?? alike[0];
  return { index: declared && ports.indexOf(declared), number };
}

/** Undefined also for the probe that Agones itself adds, which asks its sidecar whether the game calls Health. */
export function ownProbe(probe: Probe | undefined): Probe | undefined {
  const asksSdk = probe?.httpGet?.path === "/gshealthz" && String(probe.httpGet.port) === "8080";
  return asksSdk || !HANDLERS.some((handler) => probe?.[handler]) ? undefined : probe;
}

/** For `httpGet`, `tcpSocket` and `grpc`. */
export function targetProblem(target: HttpGet, container: Container, spec: GameServerSpec): Problem | undefined {
  const { host = "", port, scheme, httpHeaders = [] } = target;
  if (!OWN_HOSTS.includes(host)) return ["only the server itself is ever asked", "remove host"];
  if (!probedPort(port, container, spec))
    return ["it names no port", "give a number, or the name of one of the server's ports"];
  if (scheme && scheme !== "HTTP" && scheme !== "HTTPS") return ["its scheme is unknown", "use HTTP or HTTPS"];
  const canBeSent = httpHeaders.every(
    ({ name = "", value = "" }) => HEADER_NAME.test(name) && HEADER_VALUE.test(value),
  );
  return canBeSent ? undefined : ["one of its httpHeaders cannot be sent", "use plain names, and values of one line"];
}

export function probeProblem(probe: Probe, container: Container, spec: GameServerSpec): Problem | undefined {
  const { exec, httpGet, tcpSocket, grpc, successThreshold = 1 } = probe;
  if (HANDLERS.filter((handler) => probe[handler]).length !== 1)
    return ["a probe has exactly one check", `give one of ${HANDLERS.join(", ")}`];
  if (Object.values(probe).some((value) => typeof value === "number" && value < 0))
    return ["it has a negative number", "remove the minus sign"];
  if (successThreshold > 1) return ["one success always counts", "remove successThreshold"];
  if (exec) return exec.command?.length ? undefined : ["its exec has no command", "give one"];
  if (new TextEncoder().encode(grpc?.service).length > GRPC_SERVICE_BYTES_MAX)
    return [`a gRPC service's name may take ${GRPC_SERVICE_BYTES_MAX} bytes`, "shorten it"];
  return targetProblem(httpGet ?? tcpSocket ?? grpc ?? {}, container, spec);
}
