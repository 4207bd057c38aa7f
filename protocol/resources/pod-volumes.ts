import { z } from "zod";
import { flag, integer, quantity, text } from "./fields.js";
import { kubernetesProjectionFields, kubernetesVolumeFields } from "./pod-kubernetes.js";

const fileMode = integer(0, 0o777);

const fileProjectionSchema = z.object({
  items: z
    .array(z.object({ key: text, path: text, mode: fileMode.optional() }))
    .optional()
    .describe("Which keys become which files. Default: every key, under its own name."),
  defaultMode: fileMode.optional().describe("The files' permissions. Default 0644."),
  optional: flag.optional(),
});

const anyMode = integer(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER).optional();

const keyFilesSchema = z
  .object({ name: text, items: z.array(z.object({ key: text, path: text, mode: anyMode }).partial()), optional: flag })
  .partial();

const fieldFileSchema = z
  .object({
    path: text,
    mode: anyMode,
    fieldRef: z.object({ apiVersion: text, fieldPath: text }).partial(),
    resourceFieldRef: z.object({ containerName: text, resource: text, divisor: quantity }).partial(),
  })
  .partial();
const fieldFilesSchema = z.object({ items: z.array(fieldFileSchema).optional() });

const projectionSchema = z.object({
  secret: keyFilesSchema.optional(),
  configMap: keyFilesSchema.optional(),
  downwardAPI: fieldFilesSchema.optional(),
  ...kubernetesProjectionFields,
});
export type Projection = z.infer<typeof projectionSchema>;

export const volumeSchema = z.object({
  name: text,
  secret: fileProjectionSchema.extend({ secretName: text.optional() }).optional(),
  configMap: fileProjectionSchema.extend({ name: text.optional() }).optional(),
  emptyDir: z
    .object({
      sizeLimit: quantity.optional().describe("A server whose folder grows past this is ended."),
      medium: text.optional().describe("Memory keeps its files off the disk."),
    })
    .optional()
    .describe("A folder that lasts as long as the server."),
  hostPath: z.object({ path: text, type: text.optional() }).optional().describe("A file or folder of the host."),
  persistentVolumeClaim: z
    .object({ claimName: text.optional(), readOnly: flag.optional() })
    .optional()
    .describe("A lasting folder that hosts offer with --claim."),
  downwardAPI: fieldFilesSchema.extend({ defaultMode: anyMode }).optional().describe("Fields of the server, as files."),
  projected: z
    .object({ sources: z.array(projectionSchema).optional(), defaultMode: anyMode })
    .optional()
    .describe("Secrets, ConfigMaps and fields of the server in one folder."),
  ...kubernetesVolumeFields,
});
export type Volume = z.infer<typeof volumeSchema>;

export const volumeMountSchema = z.object({
  name: text,
  mountPath: text,
  subPath: text.optional().describe("A file or folder inside the volume, to mount in place of all of it."),
  readOnly: flag.optional(),
  subPathExpr: text.optional().describe("A subPath in which $(NAME) is one of the container's variables."),
  mountPropagation: text.optional().describe("HostToContainer shows what the host mounts inside it later."),
  recursiveReadOnly: text.optional(),
});
