import { z } from "zod";
import { flag, integer, quantity, text } from "./fields.js";
import { kubernetesEmptyDirFields, kubernetesMountFields, kubernetesVolumeFields } from "./pod-kubernetes.js";

const fileMode = integer(0, 0o777);

const fileProjectionSchema = z.object({
  items: z
    .array(z.object({ key: text, path: text, mode: fileMode.optional() }))
    .optional()
    .describe("Which keys become which files. Default: every key, under its own name."),
  defaultMode: fileMode.optional().describe("The files' permissions. Default 0644."),
  optional: flag.optional(),
});
export type FileProjection = z.infer<typeof fileProjectionSchema>;

export const volumeSchema = z.object({
  name: text,
  secret: fileProjectionSchema.extend({ secretName: text.optional() }).optional(),
  configMap: fileProjectionSchema.extend({ name: text.optional() }).optional(),
  emptyDir: z
    .object({
      sizeLimit: quantity.optional().describe("A server whose folder grows past this is ended."),
      ...kubernetesEmptyDirFields,
    })
    .optional()
    .describe("A folder that lasts as long as the server."),
  hostPath: z.object({ path: text, type: text.optional() }).optional().describe("A file or folder of the host."),
  ...kubernetesVolumeFields,
});
export type Volume = z.infer<typeof volumeSchema>;

export const volumeMountSchema = z.object({
  name: text,
  mountPath: text,
  subPath: text.optional().describe("A file or folder inside the volume, to mount in place of all of it."),
  readOnly: flag.optional(),
  ...kubernetesMountFields,
});
