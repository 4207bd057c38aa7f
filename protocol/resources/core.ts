import { z } from "zod";
import { flag, integer, noted, text, textMap, texts, timestamp } from "./fields.js";
import { REPLICAS_MAX } from "./limits.js";
import { resourceSchema } from "./metadata.js";

export const namespaceSchema = resourceSchema("v1", "Namespace", {
  spec: z.object({ finalizers: texts.optional() }).optional(),
  status: z.object({ phase: z.enum(["Active", "Terminating"]) }).optional(),
}).describe("A scope for names and for credentials.");
export type Namespace = z.infer<typeof namespaceSchema>;

const secretMap = noted(textMap, { secret: true });
const immutable = flag.optional().describe("True refuses every later change of the data.");

export const secretSchema = resourceSchema("v1", "Secret", {
  type: text.default("Opaque"),
  data: secretMap.optional().describe("Values in base64."),
  stringData: secretMap.optional().describe("Values as plain text. Moved into data when written."),
  immutable,
}).describe("Values for a game's environment that appear in no log, event or page.");
export type Secret = z.infer<typeof secretSchema>;

export const configMapSchema = resourceSchema("v1", "ConfigMap", {
  data: textMap.optional().describe("Values as plain text."),
  binaryData: textMap.optional().describe("Values in base64."),
  immutable,
}).describe("Values for a game's environment.");
export type ConfigMap = z.infer<typeof configMapSchema>;

const objectReferenceSchema = z.object({
  apiVersion: text.optional(),
  kind: text,
  namespace: text.optional(),
  name: text,
  uid: text.optional(),
  resourceVersion: text.optional(),
});

export const kubeEventSchema = resourceSchema("v1", "Event", {
  involvedObject: objectReferenceSchema.describe("What the event is about."),
  type: z.enum(["Normal", "Warning"]),
  reason: text.describe("What happened, as one word."),
  message: text.describe("What happened, as a sentence."),
  count: integer().optional().describe("How often it has happened."),
  firstTimestamp: timestamp.optional(),
  lastTimestamp: timestamp.optional(),
  eventTime: timestamp.nullish(),
  source: z.object({ component: text.optional(), host: text.optional() }).optional(),
  reportingComponent: text.optional(),
  reportingInstance: text.optional(),
}).describe("Something that happened to an object, and why.");
export type KubeEvent = z.infer<typeof kubeEventSchema>;

export const scaleSchema = resourceSchema("autoscaling/v1", "Scale", {
  spec: z.object({ replicas: integer(0, REPLICAS_MAX).default(0) }).prefault({}),
  status: z.object({ replicas: integer(), selector: text.optional() }).optional(),
}).describe("The size of a Fleet or a GameServerSet.");
export type Scale = z.infer<typeof scaleSchema>;
