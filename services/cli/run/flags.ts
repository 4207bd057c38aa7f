/** The flags of the commands that run a cluster. */
import { InvalidArgumentError, type Option } from "commander";
import { KEEP_DAYS } from "../../lib/history/keep-days.js";
import { DEFAULT_GAME_PORTS, DEFAULT_PORTS } from "../../lib/system/index.js";
import type { Role } from "../../server/server.js";
import {
  between,
  claim,
  flag,
  hostAddress,
  imageCommands,
  label,
  namedPortRange,
  nodeAddress,
  port,
  quantity,
  region,
  resourceName,
  several,
  webAddress,
} from "./parsers.js";
import { storeFlags } from "./store-flags.js";

const HOSTS_MAX = 10_000;
const SERVERS_MAX = 16;
const SHARDS_MAX = 1024;
const RETENTION_SECONDS_MAX = 7 * 86_400;
const KEEP_DAYS_MAX = 3650;
const HISTORY_BYTES_MIN = 16 * 2 ** 20;

function historySize(text: string): number {
  const bytes = quantity(text);
  if (bytes >= HISTORY_BYTES_MIN) return Math.floor(bytes);
  throw new InvalidArgumentError("Give at least 16Mi, such as 4Gi.");
}

const logLevel = (): Option =>
  flag("--log-level <level>", "the least that is logged").choices(["debug", "info", "warn", "error"]).default("info");

const retentionFlags = (): Option[] => [
  flag("--remember-seconds <n>", "how long a granted requestId is remembered")
    .argParser(between(1, RETENTION_SECONDS_MAX))
    .default(600),
  flag("--purge-seconds <n>", "how long the journal keeps what is no longer needed, events too").argParser(
    between(1, RETENTION_SECONDS_MAX),
  ),
  flag("--keep-days <n>", "how long the records of matches, stored logs and collected files are kept")
    .argParser(between(1, KEEP_DAYS_MAX))
    .default(KEEP_DAYS.matches),
  flag("--keep-audit-days <n>", "how long the audit log is kept")
    .argParser(between(1, KEEP_DAYS_MAX))
    .default(KEEP_DAYS.audit),
  flag(
    "--history-size <amount>",
    "the most that matches and the audit log take on each NATS node; by default 15% of its store, up to 8Gi",
  ).argParser(historySize),
];

const hostFlags = (): Option[] => [
  flag("--runtime <name>", "how games are run").choices(["process", "container", "simulated"]).default("process"),
  flag(
    "--port-range <[name=]a-b>",
    `game ports, ${DEFAULT_GAME_PORTS.join("-")} by default; repeat it with a name for a port's \`range\``,
  ).argParser(several(namedPortRange)),
  flag(
    "--image <name=command>",
    "process runtime: what to run for an image (repeatable; * matches any text)",
  ).argParser(imageCommands),
  flag("--relay-image <image>", "container runtime: an image with Node.js, in place of node:22-alpine"),
  flag("--claim <[namespace/]name=path>", "a lasting folder, for a persistentVolumeClaim (repeatable)").argParser(
    several(claim),
  ),
  flag("--label <key=value>", "a label of the host, for nodeSelector (repeatable)").argParser(several(label)),
  flag(
    "--cpu <amount>",
    "the CPU that games may request on a host; by default the machine's, and no limit in dev",
  ).argParser(quantity),
  flag(
    "--memory <amount>",
    "the memory that games may request on a host; by default the machine's, and no limit in dev",
  ).argParser(quantity),
];

const publicAddress = (): Option =>
  flag("--public-address <address>", "the address that players connect to").argParser(hostAddress);

export const devFlags = (): Option[] => [
  flag("--data <dir>", "where all state is kept").default(".stadion"),
  flag("--free-ports", "on the first start, pick free listening ports in place of the defaults"),
  flag(
    "--hosts <n>",
    "how many hosts; real ones split the port range (default: as many as the folder has, and one for each region)",
  ).argParser(between(1, HOSTS_MAX)),
  flag("--servers <n>", "more than 1 runs a real cluster: that many servers, and 3 NATS nodes")
    .argParser(between(1, SERVERS_MAX))
    .default(1),
  flag("--gateways <n>", "run that many of the servers as gateways alone, and the rest as supervisors alone").argParser(
    between(1, SERVERS_MAX),
  ),
  flag("--regions <names>", "give the hosts these regions in turn, such as eu,us").argParser(several(region)),
  flag("--ping-port <port>", "the first host answers pings here, and each other on the next port").argParser(port),
  ...hostFlags(),
  publicAddress().default("127.0.0.1"),
  ...retentionFlags(),
  flag("--attach", "serve one allocatable server on 9357 and 9358, for a game run from an editor or a debugger"),
  flag("--attach-port <port>", "the port that the attached game listens on").argParser(port).default(7777),
  flag("--example", "run the example fleet, allocate a server and talk to it"),
  logLevel(),
  ...storeFlags(),
];

export const initFlags = (): Option[] => [
  flag("--nats <host[:port[:cluster-port]]>", "the NATS nodes, usually three (repeatable)").argParser(
    several(nodeAddress),
  ),
  flag(
    "--gateway <host>",
    "a name or address that clients reach the API by; by default the NATS nodes' (repeatable)",
  ).argParser(several(hostAddress)),
  flag("--api-port <port>", `the API's port in the kubeconfig, ${DEFAULT_PORTS.api} by default`).argParser(port),
  flag("--out <dir>", "where to write the cluster's files").default("stadion-cluster"),
  flag("--store-dir <dir>", "where NATS keeps the journal on its machines").default("/var/lib/stadion-nats"),
  flag("--shards <n>", "how many shards; it cannot change later").argParser(between(1, SHARDS_MAX)).default(64),
  flag("--renew", "issue new certificates for the cluster in --out, and keep everything else"),
  flag("--rotate", "after a leak: replace the authority and every secret of the cluster in --out").conflicts("renew"),
];

export const natsFlags = (): Option[] =>
  [
    flag("--nats <host:port>", "connect to these NATS nodes (repeatable)").argParser(several(String)),
    flag("--nats-ca <file>", "trust this authority for NATS' certificate"),
    flag("--nats-creds <file>", "sign in to NATS with this .creds file, in place of Stadion's accounts"),
  ].map((option) => option.helpGroup("Your own NATS:"));

export const ownAccountFlags = (): Option[] =>
  [
    flag("--nats-user <user>", "sign in to NATS as this user, in place of Stadion's accounts"),
    flag("--nats-password <password>", "its password; prefer the variable, which other users cannot see"),
    flag("--replicas <n>", "the copies of a new journal; by default as `stadion init` chose").argParser(between(1, 5)),
  ].map((option) => option.helpGroup("Your own NATS:"));

function role(text: string): Role {
  if (text === "supervisor" || text === "gateway") return text;
  throw new InvalidArgumentError("Give supervisor, gateway, or both with a comma between.");
}

export const serverFlags = (): Option[] => [
  flag("--config <dir>", "the server folder that `stadion init` made").default("/etc/stadion/server"),
  flag("--state-dir <dir>", "where it notes how far the journal has got; by default `state` in --config"),
  flag("--name <name>", "unique among the servers; by default the machine's name").argParser(resourceName),
  flag("--roles <roles>", "supervisor, gateway, or by default both").argParser(several(role)),
  flag("--listen <address>", "the address to listen on").argParser(hostAddress).default("0.0.0.0"),
  flag("--api-port <port>", "the Kubernetes-style API, with TLS").argParser(port).default(DEFAULT_PORTS.api),
  flag("--http-port <port>", "health and metrics, without TLS").argParser(port).default(DEFAULT_PORTS.http),
  flag("--grpc-port <port>", "the gRPC allocator, with TLS").argParser(port).default(DEFAULT_PORTS.grpc),
  flag("--tls-cert <file>", "the API's certificate, in place of the folder's"),
  flag("--tls-key <file>", "its key"),
  flag("--client-ca <file>", "holders of a certificate from this authority may allocate (repeatable)").argParser(
    several(String),
  ),
  ...retentionFlags(),
  logLevel(),
  ...storeFlags(),
  ...natsFlags(),
  ...ownAccountFlags(),
];

export const agentFlags = (): Option[] => [
  flag("--join <token>", "a join token; needed on the first start only"),
  flag("--game-user <name>", "process runtime: one user for all games, in place of a user for each server"),
  publicAddress().makeOptionMandatory(),
  flag("--name <name>", "the host's name; by default the machine's").argParser(resourceName),
  flag("--data <dir>", "where the host's credential and its games' state are kept").default("/var/lib/stadion"),
  flag("--region <name>", "the host's region: its label topology.kubernetes.io/region").argParser(region),
  flag("--ping-port <port>", "answer players' pings here, over UDP and HTTP").argParser(port),
  flag("--spot-notice-url <url>", "the cloud's metadata service; a spot notice from it drains the host").argParser(
    webAddress,
  ),
  ...hostFlags(),
  logLevel(),
  ...natsFlags(),
];
