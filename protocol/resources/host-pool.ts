import { z } from "zod";
import { flag, integer, intOrString, quantity, text, textMap, texts, timestamp } from "./fields.js";
import { resourceSchema, STADION_API_VERSION } from "./metadata.js";

/** A pool's record holds every machine. */
export const POOL_HOSTS_MAX = 1000;
/** On each host of a pool, with the pool's name. */
export const POOL_LABEL = "stadion.dev/pool";

const secretRefSchema = z.object({ name: text, namespace: text.default("default") });
export type ProviderSecretRef = z.infer<typeof secretRefSchema>;

const webhookProviderSchema = z.object({
  url: text.describe("Where to POST each request. It must be https, unless it is on loopback."),
  secretRef: secretRefSchema.optional().describe("A Secret whose keys are headers of each request."),
  caBundle: text.optional().describe("The authority of the webhook's certificate, as PEM in base64."),
});
export type WebhookProviderSpec = z.infer<typeof webhookProviderSchema>;

const ec2ProviderSchema = z.object({
  region: text.describe("The AWS region, such as eu-west-1."),
  launchTemplate: z
    .object({ name: text, version: text.optional() })
    .optional()
    .describe("Gives whatever is not given here."),
  imageId: text.optional(),
  instanceType: text.optional(),
  subnetIds: texts.max(32).optional().describe("Machines are spread over these."),
  securityGroupIds: texts.max(32).optional(),
  spot: flag.optional().describe("True asks for spot instances."),
  startScript: text
    .max(8192)
    .describe("Bash that starts the agent. It runs as root, once /etc/stadion/agent.env has been written."),
  endpoint: text.optional().describe("In place of the region's own address."),
  secretRef: secretRefSchema
    .optional()
    .describe("A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. By default the gateways' own credentials."),
});
export type Ec2ProviderSpec = z.infer<typeof ec2ProviderSchema>;

const hostPoolSpecSchema = z.object({
  minHosts: integer(0, POOL_HOSTS_MAX).default(0).describe("Hosts that are kept even if no fleet needs them."),
  maxHosts: integer(0, POOL_HOSTS_MAX).describe("The most machines that exist at once."),
  headroom: intOrString
    .default(0)
    .describe("Room kept free beyond what fleets ask for: a share of that, such as 20%, or a number of hosts."),
  scaleDownDelaySeconds: integer().default(600).describe("How long a host must be unneeded before it is emptied."),
  joinTimeoutSeconds: integer(1).default(600).describe("A machine that has not joined by then is given back."),
  host: z
    .object({
      labels: textMap.optional(),
      cpu: quantity.describe("The CPU that games may request on it."),
      memory: quantity.describe("The memory that games may request on it."),
    })
    .describe("What one machine offers."),
  provider: z
    .object({
      local: z.object({}).optional().describe("Agents on this machine. It exists in `stadion dev` alone."),
      webhook: webhookProviderSchema.optional().describe("A service of yours lists, creates and removes machines."),
      ec2: ec2ProviderSchema.optional().describe("Amazon EC2."),
    })
    .describe("Where machines come from. Give exactly one."),
});
export type HostPoolSpec = z.infer<typeof hostPoolSpecSchema>;

export const MACHINE_STAGES = ["Requested", "Starting", "Running", "Emptying", "Retiring", "Returning"] as const;
export type MachineStage = (typeof MACHINE_STAGES)[number];

const hostPoolStatusSchema = z.object({
  state: text.describe("The state of its chart, such as Steady, Growing, AtMaximum or InDoubt."),
  message: text.describe("Why it has this size, or what it waits for."),
  desiredHosts: integer().describe("The hosts that it aims for."),
  readyHosts: integer().describe("Its hosts that report, and take servers."),
  machines: z.array(
    z.object({
      name: text.describe("Also the name of its Host."),
      stage: z.enum(MACHINE_STAGES),
      since: timestamp.describe("When it reached this stage."),
      message: text.optional().describe("What it waits for, or why it is given back."),
    }),
  ),
});
export type HostPoolStatus = z.infer<typeof hostPoolStatusSchema>;

export const hostPoolSchema = resourceSchema(STADION_API_VERSION, "HostPool", {
  spec: hostPoolSpecSchema,
  status: hostPoolStatusSchema.optional(),
}).describe("Adds machines when fleets lack room, and gives back those that hold no match.");
export type HostPool = z.infer<typeof hostPoolSchema>;
