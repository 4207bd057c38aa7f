import { z } from "zod";
import { COLLECT_PATTERNS_MAX } from "../game-paths.js";
import { flag, int64, integer, portNumber, text, texts, timestamp } from "./fields.js";
import { gameProbeSchema, onAllocateSchema } from "./game-probe-schema.js";
import { LIST_CAPACITY_MAX, PORTS_MAX } from "./limits.js";
import { AGONES_API_VERSION, resourceSchema, schedulingSchema, templateMetaSchema } from "./metadata.js";
import { podTemplateSchema } from "./pod.js";

export const GAME_SERVER_STATES = [
  "PortAllocation",
  "Creating",
  "Starting",
  "Scheduled",
  "RequestReady",
  "Ready",
  "Reserved",
  "Allocated",
  "Shutdown",
  "Unhealthy",
  "Error",
] as const;
export const gameServerStateSchema = z.enum(GAME_SERVER_STATES);
export type GameServerState = z.infer<typeof gameServerStateSchema>;

const portPolicySchema = z.enum(["Dynamic", "Static", "Passthrough", "None"]);
export type PortPolicy = z.infer<typeof portPolicySchema>;

const gameServerPortSchema = z.object({
  name: text.optional().describe("Names the port in status and in the game's environment."),
  range: text.optional().describe('The range that a Dynamic or Passthrough port comes from. Default "default".'),
  portPolicy: portPolicySchema
    .optional()
    .describe(
      "Dynamic (default): the host picks hostPort. Passthrough: the same, and containerPort equals it. " +
        "Static: hostPort is given. None: no host port.",
    ),
  container: text.optional().describe("The container that listens. Default: the game's."),
  containerPort: portNumber.optional().describe("Where the game listens. Needed for Dynamic and Static."),
  hostPort: portNumber.optional().describe("Where players connect. Given only for Static."),
  protocol: z.enum(["UDP", "TCP", "TCPUDP"]).optional().describe("Default UDP. TCPUDP opens one number for both."),
});
export type GameServerPort = z.infer<typeof gameServerPortSchema>;

const healthSchema = z.object({
  disabled: flag.optional().describe("True turns health checking off."),
  initialDelaySeconds: integer().optional().describe("Time from the start to the first check. Default 5."),
  periodSeconds: integer().optional().describe("The game must ping this often. Default 5."),
  failureThreshold: integer().optional().describe("Missed periods in a row that make it Unhealthy. Default 3."),
});

const sdkServerSchema = z.object({
  logLevel: z.enum(["Error", "Info", "Debug", "Trace"]).optional().describe("Default Info."),
  grpcPort: portNumber.optional().describe("The SDK's gRPC port inside a container. Default 9357."),
  httpPort: portNumber.optional().describe("The SDK's HTTP port inside a container. Default 9358."),
});

const evictionSchema = z.object({
  safe: z.enum(["Always", "OnUpgrade", "Never"]).optional().describe("Default Never."),
});

const lifetimeSchema = z.object({
  startupSeconds: integer(1).optional().describe("Longest time before Ready."),
  readySeconds: integer(1).optional().describe("Longest time idle in Ready."),
  allocatedSeconds: integer(1).optional().describe("Longest time in Allocated. Ends the match."),
});
export type Lifetime = z.infer<typeof lifetimeSchema>;

const artifactSchema = z.object({
  url: text
    .optional()
    .describe('Where hosts download the archive. Without it, the build is one of "stadion build push".'),
  sha256: text.describe("The archive's SHA-256, as 64 hexadecimal digits."),
  secretRef: z
    .object({ name: text })
    .optional()
    .describe("A Secret whose keys and values are headers of the download."),
});
export type Artifact = z.infer<typeof artifactSchema>;

const collectSchema = z.object({
  paths: texts.min(1).max(COLLECT_PATTERNS_MAX).describe("Globs, relative to the game's working folder."),
  when: z.enum(["Always", "OnFailure"]).optional().describe("Default Always."),
});

const counterSpecSchema = z.object({
  count: int64.optional().describe("The count at the start. Default 0."),
  capacity: int64.optional().describe("The highest count. Default 1000."),
});

const listSpecSchema = z.object({
  capacity: integer(0, LIST_CAPACITY_MAX).optional().describe("The most values. Default 1000."),
  values: texts.max(LIST_CAPACITY_MAX).optional().describe("The values at the start, each once."),
});

export const gameServerSpecSchema = z.object({
  container: text.optional().describe("Which container is the game. Needed when there are several."),
  ports: z.array(gameServerPortSchema).max(PORTS_MAX).optional().describe("The ports that players connect to."),
  health: healthSchema.optional().describe("How often the game must call Health()."),
  scheduling: schedulingSchema.optional().describe("Packed (default) fills hosts; Distributed spreads over them."),
  sdkServer: sdkServerSchema.optional().describe("How the game reaches the SDK."),
  template: podTemplateSchema.describe("What to run, in the form of a Kubernetes Pod."),
  players: z
    .object({ initialCapacity: int64.optional() })
    .optional()
    .describe("How many players may connect. Default 0."),
  counters: z.record(text, counterSpecSchema).optional().describe("Named counts that allocations test and change."),
  lists: z.record(text, listSpecSchema).optional().describe("Named sets of values that allocations test and change."),
  eviction: evictionSchema.optional().describe("Copied to status. No drain ends a held server, whatever it says."),
  lifetime: lifetimeSchema.optional().describe("Limits on the time spent in a state."),
  artifact: artifactSchema.optional().describe("Process runtime: an archive that the command runs in."),
  collect: collectSchema.optional().describe("Files that are kept when the server ends."),
  probe: gameProbeSchema.optional().describe("For a game with no SDK: how its host tells that it is Ready and well."),
  onAllocate: onAllocateSchema.optional().describe("A command that is given the GameServer at each allocation."),
  immutableReplicas: integer(1, 1).optional().describe("Always 1. Present in objects saved from Agones."),
});
export type GameServerSpec = z.infer<typeof gameServerSpecSchema>;

export const counterStatusSchema = z.object({ count: int64, capacity: int64 });
export type CounterStatus = z.infer<typeof counterStatusSchema>;

export const listStatusSchema = z.object({ capacity: int64, values: texts });
export type ListStatus = z.infer<typeof listStatusSchema>;

const defaultedPortSchema = gameServerPortSchema
  .required({ name: true, range: true, portPolicy: true, container: true })
  .extend({ protocol: z.enum(["UDP", "TCP"]) });
export type DefaultedPort = z.infer<typeof defaultedPortSchema>;

export const defaultedGameServerSpecSchema = gameServerSpecSchema.extend({
  container: text,
  ports: z.array(defaultedPortSchema),
  health: healthSchema.required(),
  scheduling: schedulingSchema,
  sdkServer: sdkServerSchema.required(),
  eviction: evictionSchema.required(),
  counters: z.record(text, counterStatusSchema).optional(),
  lists: z.record(text, listStatusSchema).optional(),
});
export type DefaultedGameServerSpec = z.infer<typeof defaultedGameServerSpecSchema>;
export type Health = DefaultedGameServerSpec["health"];

export const gameServerTemplateSchema = z.object({
  metadata: templateMetaSchema.optional().describe("Labels and annotations for each server."),
  spec: gameServerSpecSchema.describe("The spec of each server."),
});
export type GameServerTemplate = z.infer<typeof gameServerTemplateSchema>;

export const playerStatusSchema = z.object({ count: int64, capacity: int64, ids: texts });
export type PlayerStatus = z.infer<typeof playerStatusSchema>;

export const statusPortSchema = z.object({ name: text, port: integer(0, 65_535) });
export type StatusPort = z.infer<typeof statusPortSchema>;

export const statusAddressSchema = z.object({ type: text, address: text });
export type StatusAddress = z.infer<typeof statusAddressSchema>;

const gameServerStatusSchema = z.object({
  state: gameServerStateSchema.describe("Where the server is in its life."),
  ports: z.array(statusPortSchema).describe("The ports that players connect to."),
  address: text.describe("The address that players connect to. Empty until a host has accepted the server."),
  addresses: z.array(statusAddressSchema).describe("Every address of the host."),
  nodeName: text.describe("The host that runs the server."),
  reservedUntil: timestamp.nullish().describe("When a reservation ends."),
  players: playerStatusSchema.nullish().describe("Connected players."),
  counters: z.record(text, counterStatusSchema).optional(),
  lists: z.record(text, listStatusSchema).optional(),
  eviction: evictionSchema.required().optional(),
  reason: text.optional().describe("Why the server is in this state, as one word."),
  message: text.optional().describe("Why the server is in this state, as a sentence."),
});
export type GameServerStatus = z.infer<typeof gameServerStatusSchema>;

export const gameServerSchema = resourceSchema(AGONES_API_VERSION, "GameServer", {
  spec: gameServerSpecSchema.describe("What to run. Cannot be changed."),
  status: gameServerStatusSchema.optional().describe("What is running, and where."),
}).describe("One dedicated game server process, with its ports.");
/** As admitted and stored: with every default. */
export type GameServer = Omit<z.infer<typeof gameServerSchema>, "spec"> & { spec: DefaultedGameServerSpec };
