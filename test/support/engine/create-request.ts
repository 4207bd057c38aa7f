import { z } from "zod";

const words = z.array(z.string());
const portKey = z.string().regex(/^\d+\/(tcp|udp|sctp)$/);

/** The part of ContainerCreate's body that the stand-in knows. A real engine ignores a misspelt field; this refuses it. */
export const createRequestSchema = z.strictObject({
  Image: z.string(),
  Hostname: z.string().max(64).optional(),
  User: z.string().optional(),
  Entrypoint: words.optional(),
  Cmd: words.optional(),
  Env: words.default([]),
  WorkingDir: z.string().startsWith("/").optional(),
  Labels: z.record(z.string(), z.string()).default({}),
  ExposedPorts: z.record(portKey, z.strictObject({})).default({}),
  Healthcheck: z.strictObject({ Test: words }).optional(),
  HostConfig: z.strictObject({
    NetworkMode: z.string().regex(/^(bridge|none|container:.+)$/),
    IpcMode: z
      .string()
      .regex(/^(none|private|shareable|host|container:.+)$/)
      .optional(),
    PortBindings: z
      .record(portKey, z.array(z.strictObject({ HostIp: z.ipv4().optional(), HostPort: z.string().regex(/^\d+$/) })))
      .default({}),
    Mounts: z
      .array(
        z.strictObject({
          Type: z.literal("bind"),
          Source: z.string(),
          Target: z.string(),
          ReadOnly: z.boolean().optional(),
          BindOptions: z.strictObject({ Propagation: z.literal("rslave") }).optional(),
        }),
      )
      .default([]),
    LogConfig: z.strictObject({ Type: z.literal("json-file"), Config: z.record(z.string(), z.string()) }).optional(),
    Memory: z.int().optional(),
    MemorySwap: z.int().optional(),
    CpuPeriod: z.int().optional(),
    CpuQuota: z.int().optional(),
    CpuShares: z.int().optional(),
    OomScoreAdj: z.int().min(-1000).max(1000).optional(),
    ReadonlyRootfs: z.boolean().optional(),
    CapAdd: words.optional(),
    CapDrop: words.optional(),
    GroupAdd: words.optional(),
    SecurityOpt: words.optional(),
    Privileged: z.boolean().optional(),
  }),
});
export type CreateRequest = z.infer<typeof createRequestSchema>;
