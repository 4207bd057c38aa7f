/** A server's containers, in the Engine API's terms. */
import { createHash } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";
import path from "node:path";
import type { ContainerCreateOptions, HostConfig, MountSettings, PortBinding } from "dockerode";
import type { Placement } from "../../../../protocol/messages/host-runtime.js";
import type { Container } from "../../../../protocol/resources/index.js";
import {
  CPU_PERIOD_MICROSECONDS,
  cpuLimitMillis,
  cpuQuota,
  cpuShares,
  memoryLimitBytes,
  resourceRequests,
} from "../../../../protocol/resources/pod-requests.js";
import { securityOf } from "../../../../protocol/resources/pod-users.js";
import { packageRoot } from "../../../lib/system/index.js";
import type { PodContext } from "../launcher.js";
import { environmentOf, expand, portVariables } from "../pod/environment.js";
import { createSubPath, mountsOf } from "../pod/volumes.js";
import type { RelaySettings } from "./relay.js";
import { SOCKETS } from "./sdk-sockets.js";
import { privilegesOf, userOf } from "./security.js";

export const DEFAULT_RELAY_IMAGE = "docker.io/library/node:22-alpine";
/** In capitals, which no container of a manifest may have. */
export const RELAY = "RELAY";
export const LABELS = {
  /** The folder of all the host's servers. Several hosts may share one engine. */
  host: "dev.stadion.host",
  folder: "dev.stadion.folder",
  server: "dev.stadion.server",
  container: "dev.stadion.container",
};

const RELAY_PROGRAM = path.join(packageRoot, "dist/services/host/keeper/container/relay.js");
const INSIDE = "/run/stadion";
const HOSTNAME_LENGTH_MAX = 63;

export function relayImageOf({ host }: PodContext): string {
  return host.relayImage ?? DEFAULT_RELAY_IMAGE;
}

export function socketFolderOf({ folder }: PodContext): string {
  return path.join(folder, "sdk");
}

export function hostnameOf({ placement }: PodContext): string {
  return placement.server.name.slice(0, HOSTNAME_LENGTH_MAX).replace(/[.-]+$/, "");
}

/** What the game listens on, for each of the spec's ports. */
export function innerPorts({ spec, ports }: Placement): number[] {
  return spec.ports.map(({ portPolicy, containerPort }, index) =>
    portPolicy !== "Passthrough" && containerPort ? containerPort : (ports[index]?.port ?? 0),
  );
}

export function portBindings(placement: Placement, publicAddress: string): Record<string, PortBinding[]> {
  // A published port passes the host's firewall, so a host that hands out loopback publishes there alone.
  const where = /^127\.[\d.]+$/.test(publicAddress) ? { HostIp: publicAddress } : {};
  const inner = innerPorts(placement);
  const bindings: Record<string, PortBinding[]> = {};
  for (const [index, { portPolicy, protocol }] of placement.spec.ports.entries()) {
    if (portPolicy === "None") continue;
    const key = `${inner[index]}/${protocol.toLowerCase()}`;
    (bindings[key] ??= []).push({ ...where, HostPort: String(placement.ports[index]?.port) });
  }
  return bindings;
}

export function limitsOf(container: Container): HostConfig {
  const [memory, cpuMillis] = [memoryLimitBytes(container), cpuLimitMillis(container)];
  const request = resourceRequests({ containers: [container] }).cpuMillis;
  return {
    // The second counts memory and swap together, so this allows no swap.
    ...(memory && { Memory: memory, MemorySwap: memory }),
    // A quota may exceed the host's cores, which NanoCpus may not.
    ...(cpuMillis && {
      CpuPeriod: CPU_PERIOD_MICROSECONDS,
      CpuQuota: cpuQuota(cpuMillis),
    }),
    ...(request && { CpuShares: cpuShares(request) }),
  };
}

function bindsOf(context: PodContext, container: Container): MountSettings[] {
  return mountsOf(context, container).map((mount) => {
    // This also refuses a link that an earlier container has left there, which the engine would follow on the host.
    createSubPath(mount);
    const bind: MountSettings = {
      Type: "bind",
      Source: realpathSync(mount.source),
      Target: mount.mountPath,
      ReadOnly: mount.readOnly,
    };
    return mount.followsHost ? { ...bind, BindOptions: { Propagation: "rslave" } } : bind;
  });
}

function common(context: PodContext, part: string, hostConfig: HostConfig): ContainerCreateOptions {
  const { namespace, name } = context.placement.server;
  const unique = createHash("sha256").update(context.folder).digest("hex").slice(0, 8);
  return {
    name: ["stadion", namespace, name, part, unique].join("_"),
    Labels: {
      [LABELS.host]: path.dirname(context.folder),
      [LABELS.folder]: context.folder,
      [LABELS.server]: `${namespace}/${name}`,
      [LABELS.container]: part,
    },
    // Kubernetes does not run an image's HEALTHCHECK either.
    Healthcheck: { Test: ["NONE"] },
    // Whatever the engine's default is, the output must be readable, and bounded.
    HostConfig: { LogConfig: { Type: "json-file", Config: { "max-size": "5m", "max-file": "2" } }, ...hostConfig },
  };
}

export function relayConfig(context: PodContext): ContainerCreateOptions {
  const { grpcPort, httpPort } = context.placement.spec.sdkServer;
  const settings: RelaySettings = {
    routes: [
      { port: grpcPort, socket: `${INSIDE}/${SOCKETS.grpc}` },
      { port: httpPort, socket: `${INSIDE}/${SOCKETS.http}` },
    ],
    readySocket: `${INSIDE}/${SOCKETS.ready}`,
    dialSocket: `${INSIDE}/${SOCKETS.dial}`,
  };
  const bindings = portBindings(context.placement, context.host.address);
  return {
    ...common(context, RELAY, {
      // A namespace on the engine's own bridge: Docker has addresses for only some thirty networks.
      NetworkMode: "bridge",
      IpcMode: "shareable",
      PortBindings: bindings,
      Mounts: [{ Type: "bind", Source: socketFolderOf(context), Target: INSIDE, ReadOnly: true }],
      ReadonlyRootfs: true,
      CapDrop: ["ALL"],
    }),
    Image: relayImageOf(context),
    Hostname: hostnameOf(context),
    Entrypoint: ["node", "--input-type=module", "--eval", readFileSync(RELAY_PROGRAM, "utf8")],
    Env: [`STADION_RELAY=${JSON.stringify(settings)}`],
    ExposedPorts: Object.fromEntries(Object.keys(bindings).map((port) => [port, {}])),
  };
}

export function containerConfig(
  context: PodContext,
  container: Container,
  relayId: string,
  ofImage: { Env?: string[]; User?: string },
): ContainerCreateOptions {
  const { grpcPort, httpPort } = context.placement.spec.sdkServer;
  // Kubernetes sets none of these, so an image that has a PORT of its own must keep it.
  const ports = Object.entries(portVariables(context, container, innerPorts(context.placement))).filter(
    ([name]) => !ofImage.Env?.some((variable) => variable.startsWith(`${name}=`)),
  );
  const environment = environmentOf(context, container, {
    defaults: { HOSTNAME: hostnameOf(context), ...Object.fromEntries(ports) },
    fixed: { AGONES_SDK_GRPC_PORT: String(grpcPort), AGONES_SDK_HTTP_PORT: String(httpPort) },
  });
  const security = securityOf(context.placement.spec.template.spec, container);
  const expanded = (words: string[] | undefined): string[] | undefined =>
    words?.length ? words.map((word) => expand(word, environment)) : undefined;
  return {
    ...common(context, container.name, {
      NetworkMode: `container:${relayId}`,
      IpcMode: `container:${relayId}`,
      Mounts: bindsOf(context, container),
      // A host that runs out of memory then loses a game before a relay, the keeper or the agent.
      OomScoreAdj: 500,
      ...limitsOf(container),
      ...privilegesOf(security),
    }),
    Image: container.image,
    User: userOf(container.name, security, ofImage.User),
    Entrypoint: expanded(container.command),
    Cmd: expanded(container.args),
    WorkingDir: container.workingDir,
    OpenStdin: container.stdin,
    Env: [...environment].map(([name, value]) => `${name}=${value}`),
  };
}

/** Empties the server's volumes, as the engine's root. The relay's image need have no program but Node.js. */
export function cleanerConfig(context: PodContext, volumes: string): ContainerCreateOptions {
  const script = `for (const name of fs.readdirSync("${INSIDE}")) fs.rmSync("${INSIDE}/" + name, { recursive: true })`;
  return {
    ...common(context, "CLEANER", { NetworkMode: "none", Mounts: [{ Type: "bind", Source: volumes, Target: INSIDE }] }),
    Image: relayImageOf(context),
    User: "0",
    Entrypoint: ["node", "--eval", script],
  };
}
