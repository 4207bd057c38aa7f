import { z } from "zod";
import { int64, integer, text, texts } from "./fields.js";
import { POLICY_ENDPOINTS_MAX } from "./limits.js";
import { MULTICLUSTER_API_VERSION, resourceSchema } from "./metadata.js";

const connectionInfoSchema = z.object({
  clusterName: text.optional().describe("Policies that share it are one cluster, which a request asks once."),
  allocationEndpoints: texts
    .max(POLICY_ENDPOINTS_MAX)
    .optional()
    .describe("The cluster's gRPC allocator, as HOST or HOST:PORT. Without any, the policy means this cluster."),
  secretName: text.optional().describe("A Secret with token, or tls.crt and tls.key. It may also have ca.crt."),
  namespace: text.describe("The namespace to allocate in."),
  serverCa: text.optional().describe("The authority of the allocator's certificate: PEM, in base64."),
});
export type ConnectionInfo = z.infer<typeof connectionInfoSchema>;

export const allocationPolicySchema = resourceSchema(MULTICLUSTER_API_VERSION, "GameServerAllocationPolicy", {
  spec: z.object({
    priority: integer().describe("Clusters with a lower number are asked first."),
    weight: int64.describe("Its share of the requests among clusters of one priority. 0 is never asked."),
    connectionInfo: connectionInfoSchema.describe("Which cluster, and how to reach it."),
  }),
}).describe("A cluster that allocations with multiClusterSetting may go to.");
export type GameServerAllocationPolicy = z.infer<typeof allocationPolicySchema>;
export type AllocationPolicySpec = GameServerAllocationPolicy["spec"];

/** As in Agones, the port is 443 unless it is given. Undefined for anything but a host and a port. */
export function endpointWithPort(endpoint: string): string | undefined {
  const [, host, port = "443"] = /^(\[[\da-f:.]+\]|[\w.-]{1,253})(?::(\d{1,5}))?$/i.exec(endpoint) ?? [];
  return host && Number(port) > 0 && URL.canParse(`https://${host}:${port}`) ? `${host}:${port}` : undefined;
}
