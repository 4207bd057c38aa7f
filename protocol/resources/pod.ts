import { z } from "zod";
import { flag, int64, quantity, refused, text, textMap, texts } from "./fields.js";
import { templateMetaSchema } from "./metadata.js";
import {
  kubernetesAffinityFields,
  kubernetesContainerFields,
  kubernetesHookFields,
  kubernetesPodFields,
  kubernetesResourceFields,
} from "./pod-kubernetes.js";
import { containerPortsSchema, httpGetSchema, probeSchema } from "./pod-probes.js";
import { nodeAffinitySchema } from "./pod-scheduling.js";
import { containerSecuritySchema, podSecuritySchema } from "./pod-security.js";
import { volumeMountSchema, volumeSchema } from "./pod-volumes.js";

const keyReferenceSchema = z.object({ name: text.optional(), key: text, optional: flag.optional() });
const sourceReferenceSchema = z.object({ name: text.optional(), optional: flag.optional() });

const envVarSchema = z.object({
  name: text,
  value: text.optional().describe("$(NAME) stands for an earlier variable; $$ is a dollar sign."),
  valueFrom: z
    .object({
      fieldRef: z.object({ apiVersion: text.optional(), fieldPath: text }).optional(),
      resourceFieldRef: z
        .object({ containerName: text.optional(), resource: text, divisor: quantity.optional() })
        .optional(),
      configMapKeyRef: keyReferenceSchema.optional(),
      secretKeyRef: keyReferenceSchema.optional(),
      fileKeyRef: refused("there are no volumes to read a variable from", "use secretKeyRef or configMapKeyRef"),
    })
    .optional()
    .describe("Where to read the value: a Secret, a ConfigMap, or a field of the server."),
});
export type EnvVar = z.infer<typeof envVarSchema>;

const envFromSchema = z.object({
  prefix: text.optional(),
  configMapRef: sourceReferenceSchema.optional(),
  secretRef: sourceReferenceSchema.optional(),
});

const quantities = z.record(text, quantity);

const resourcesSchema = z.object({
  requests: quantities.optional().describe("The cpu and memory that a host must have free."),
  limits: quantities.optional().describe("The most that may be used. Stands in for a missing request."),
  ...kubernetesResourceFields,
});

const hookSchema = z.object({
  exec: z.object({ command: texts.optional() }).optional().describe("A command to run beside the container."),
  sleep: z.object({ seconds: int64.optional() }).optional(),
  httpGet: httpGetSchema.optional(),
  ...kubernetesHookFields,
});
export type LifecycleHook = z.infer<typeof hookSchema>;

const lifecycleSchema = z.object({
  postStart: hookSchema.optional().describe("Runs once the container has started. The next one waits for it."),
  preStop: hookSchema.optional().describe("Runs before SIGTERM, within the grace period."),
  stopSignal: text.optional().describe("Takes the place of SIGTERM."),
});

// The types name only the fields that Stadion reads; the schemas also know, check and keep the rest.
const containerSchema = z.object({
  name: text.describe("A DNS label, unique in the template."),
  image: text.optional().describe("The image to run, or under the process runtime the name that a host maps."),
  command: texts.optional().describe("The program and its first arguments. No shell is involved."),
  args: texts.optional().describe("Further arguments."),
  workingDir: text.optional().describe("The folder to run in."),
  env: z.array(envVarSchema).optional().describe("Environment variables."),
  envFrom: z.array(envFromSchema).optional().describe("Secrets and ConfigMaps whose keys all become variables."),
  resources: resourcesSchema.optional().describe("CPU and memory."),
  imagePullPolicy: z.enum(["Always", "IfNotPresent", "Never"]).optional(),
  restartPolicy: text.optional().describe("Always makes an init container a sidecar."),
  volumeMounts: z.array(volumeMountSchema).optional().describe("Where the container finds the template's volumes."),
  lifecycle: lifecycleSchema.optional(),
  livenessProbe: probeSchema.optional().describe("The game's takes the place of the SDK's health check."),
  startupProbe: probeSchema.optional().describe("Health is not judged until this has passed."),
  ports: containerPortsSchema.optional().describe("Names for the ports that probes and hooks use."),
  securityContext: containerSecuritySchema.optional().describe("Who the container runs as, and what it may do."),
  stdin: flag.optional().describe("Keeps standard input open, with nothing to read."),
  ...kubernetesContainerFields,
});
export type Container = z.infer<typeof containerSchema>;

export const podSpecSchema = z.object({
  containers: z.array(containerSchema).describe("The game, and any programs that run beside it."),
  initContainers: z.array(containerSchema).optional().describe("Programs that start before the game."),
  nodeSelector: textMap.optional().describe("Labels that a host must have."),
  nodeName: text.optional().describe("The one host that may run it."),
  affinity: z
    .object({ nodeAffinity: nodeAffinitySchema.optional(), ...kubernetesAffinityFields })
    .optional()
    .describe("nodeAffinity requires or prefers hosts by their labels."),
  os: z.object({ name: text.optional() }).optional().describe("The kubernetes.io/os label that a host must have."),
  resources: resourcesSchema
    .optional()
    .describe("Requests of the whole server, and limits for each container that has none."),
  terminationGracePeriodSeconds: int64.optional().describe("Time between SIGTERM and SIGKILL. Default 30."),
  imagePullSecrets: z.array(z.object({ name: text.optional() })).optional(),
  volumes: z.array(volumeSchema).optional().describe("Folders that containers can mount."),
  securityContext: podSecuritySchema.optional().describe("Who the containers run as."),
  ...kubernetesPodFields,
});
export type PodSpec = z.infer<typeof podSpecSchema>;

export const podTemplateSchema = z.object({ metadata: templateMetaSchema.optional(), spec: podSpecSchema });
