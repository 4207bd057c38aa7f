import { z } from "zod";
import { flag, int64, integer, text, textMap, texts, timestamp } from "./fields.js";
import { resourceSchema, STADION_API_VERSION } from "./metadata.js";

const hostSpecSchema = z.object({
  unschedulable: flag.optional().describe("True starts no more servers here."),
  drain: flag.optional().describe("True also moves free servers away. Matches are closed, and play to their end."),
  drainDeadline: timestamp.optional().describe("With drain: when every server that is left is ended, matches too."),
  retire: flag
    .optional()
    .describe("True drains the host, and then stops its agent, deletes it and revokes its credential."),
});
export type HostSpec = z.infer<typeof hostSpecSchema>;

export const HOST_STATES = ["Ready", "Silent", "Absent", "Lost", "Stopping", "Deleting"] as const;
const hostStateSchema = z.enum(HOST_STATES);
export type HostState = z.infer<typeof hostStateSchema>;

export function isSilent({ state }: { state: string }): boolean {
  return state === "Silent" || state === "Absent" || state === "Lost";
}

const hostResourcesSchema = z.object({
  ports: int64,
  cpuMillis: int64.optional().describe("Absent if the host has no limit."),
  memoryBytes: int64.optional().describe("Absent if the host has no limit."),
});
export type HostResources = z.infer<typeof hostResourcesSchema>;

const hostStatusSchema = z.object({
  state: hostStateSchema.describe("Silent takes no allocations; Absent has had its free servers replaced."),
  address: text.describe("The address that players connect to."),
  labels: textMap.describe("The same as metadata.labels: its agent's, and those that users set."),
  takesNoLabels: flag.optional().describe("Its agent is of an earlier release, so only its own labels place servers."),
  runtime: text.describe("process, container or simulated."),
  cgroups: integer()
    .optional()
    .describe("Process runtime: the version of the cgroups that hold games to their limits."),
  whyNoCgroups: text.optional().describe("Process runtime: why CPU limits and requests are not enforced here."),
  capacity: hostResourcesSchema.describe("What the host has in all."),
  free: hostResourcesSchema.describe("What its servers have not claimed."),
  machine: z
    .object({ cpuMillis: int64, memoryBytes: int64 })
    .optional()
    .describe("The size of its machine, if the host has no limit."),
  servers: integer(),
  heldServers: integer().describe("Servers that are Allocated or Reserved."),
  version: text.describe("The version of the agent."),
  message: text.optional(),
  problem: z
    .object({ code: text, message: text })
    .optional()
    .describe("What its agent says is wrong: NotEnoughDisk or KeeperSilent."),
  ping: z
    .object({ port: integer(), problem: text.optional().describe("Why it does not answer there.") })
    .optional()
    .describe("Its agent's --ping-port."),
  retirement: text.optional().describe("What its agent waits for before it can be retired: servers, files or nothing."),
  spotNotice: z
    .object({
      action: text,
      time: timestamp.describe("When the cloud takes the machine back."),
      deadline: timestamp.describe("When the games that are left are told to stop."),
    })
    .optional()
    .describe("The cloud has said that it takes the machine back."),
  spotProblem: text.optional().describe("Why its agent cannot ask for spot notices."),
  unread: text.optional().describe("The part of its heartbeats that is invalid, and is left out."),
});
export type HostStatus = z.infer<typeof hostStatusSchema>;

export const hostSchema = resourceSchema(STADION_API_VERSION, "Host", {
  spec: hostSpecSchema.prefault({}),
  status: hostStatusSchema.optional(),
}).describe("A machine that runs an agent, and game servers.");
export type Host = z.infer<typeof hostSchema>;

export const REGION_PINGS_MAX = 8;

const regionStatusSchema = z.object({
  hosts: integer().describe("Hosts with the region's label, in any state."),
  readyHosts: integer().describe("Those that report."),
  openHosts: integer().describe("Those that report and take new servers."),
  servers: integer().describe("Servers on the hosts that report."),
  heldServers: integer().describe("Those that are Allocated or Reserved."),
  capacity: hostResourcesSchema.describe("What the open hosts have in all."),
  free: hostResourcesSchema.describe("What their servers have not claimed."),
  pings: z
    .array(
      z.object({
        host: text.describe("The host that answers."),
        udp: text.describe("ADDRESS:PORT, which sends a datagram back."),
        http: text.describe("A URL that answers ok."),
      }),
    )
    .describe(`Where players measure their latency: up to ${REGION_PINGS_MAX} hosts that report, open ones first.`),
});
export type RegionStatus = z.infer<typeof regionStatusSchema>;

export const regionSchema = resourceSchema(STADION_API_VERSION, "Region", {
  status: regionStatusSchema.optional(),
}).describe("The hosts that share a value of the label topology.kubernetes.io/region.");
export type Region = z.infer<typeof regionSchema>;

const shardStatusSchema = z.object({
  state: z.enum(["Serving", "Loading", "Unowned"]).describe("What the supervisors' heartbeats say of it."),
  owner: text.optional().describe("The supervisor that last wrote to the shard."),
  since: timestamp.optional().describe("When it took the shard over."),
  sequence: int64.describe("The journal sequence of the shard's last batch."),
});

export const shardSchema = resourceSchema(STADION_API_VERSION, "Shard", {
  status: shardStatusSchema.optional(),
}).describe("A share of the actors, run by one supervisor at a time.");
export type Shard = z.infer<typeof shardSchema>;

const CREDENTIAL_ROLES = ["admin", "deployer", "viewer", "allocator", "matchmaker", "join", "host"] as const;
export type CredentialRole = (typeof CREDENTIAL_ROLES)[number];

export const ALLOCATING_ROLES: CredentialRole[] = ["admin", "deployer", "allocator", "matchmaker"];

export function hostCredentialName(host: string): string {
  return `host.${host}`;
}

const credentialSpecSchema = z.object({
  role: z.enum(CREDENTIAL_ROLES).describe("What the holder may do."),
  namespaces: texts.optional().describe("Where the holder may do it. Unset is everywhere."),
  host: text.optional().describe("For the role join: the one name that a host may join under. Unset is any."),
  tokenSha256: text.describe("The token's SHA-256, as 64 hexadecimal digits. The token itself is not stored."),
  expiresAt: timestamp.optional(),
  unconfirmed: flag
    .optional()
    .describe("True while it is off: a restore could not tell whether it had been revoked since the backup."),
});
export type CredentialSpec = z.infer<typeof credentialSpecSchema>;

export const credentialSchema = resourceSchema(STADION_API_VERSION, "Credential", {
  spec: credentialSpecSchema,
}).describe("Lets the holder of a token use the cluster.");
export type Credential = z.infer<typeof credentialSchema>;
