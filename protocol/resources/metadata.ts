import { z } from "zod";
import { flag, int64, text, textMap, texts, timestamp } from "./fields.js";

export type Labels = Record<string, string>;

export const metadataPatchSchema = z.object({
  labels: textMap.optional().describe("Labels to add or overwrite."),
  annotations: textMap.optional().describe("Annotations to add or overwrite."),
});
export type MetadataPatch = z.infer<typeof metadataPatchSchema>;

const ownerReferenceSchema = z.object({
  apiVersion: text,
  kind: text,
  name: text,
  uid: text,
  controller: flag.optional().describe("True for the one owner that manages this object."),
  blockOwnerDeletion: flag.optional(),
});
export type OwnerReference = z.infer<typeof ownerReferenceSchema>;

const objectMetaSchema = z.object({
  name: text.default("").describe("Unique among objects of this kind in the namespace. Cannot be changed."),
  generateName: text.optional().describe("Used when name is empty: five random characters are added to it."),
  namespace: text.optional().describe("Absent on cluster-wide kinds."),
  labels: textMap.optional().describe("Keys and values that selectors match."),
  annotations: textMap.optional().describe("Keys and values that selectors ignore."),
  uid: text.optional().describe("Tells this object from earlier ones of the same name. Set by the server."),
  resourceVersion: text.optional().describe("Changes with every write. Send it back to detect a conflict."),
  generation: int64.optional().describe("Rises when spec changes. Set by the server."),
  creationTimestamp: timestamp.optional().describe("Set by the server."),
  deletionTimestamp: timestamp.optional().describe("Present while the object is being deleted."),
  deletionGracePeriodSeconds: int64.optional(),
  ownerReferences: z.array(ownerReferenceSchema).optional().describe("The objects that this one is deleted with."),
  finalizers: texts.optional(),
  selfLink: text.optional(),
  managedFields: z.array(z.unknown()).optional(),
});
export type ObjectMeta = z.infer<typeof objectMetaSchema>;

/** Only labels and annotations are used, but Kubernetes accepts all of an object's metadata in a template. */
export const templateMetaSchema = objectMetaSchema.extend({ name: text.optional() });

const labelRequirementSchema = z.object({
  key: text.describe("The label to test."),
  operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
  values: texts.optional().describe("Needed for In and NotIn; must be empty for Exists and DoesNotExist."),
});
export type LabelRequirement = z.infer<typeof labelRequirementSchema>;

export const labelSelectorSchema = z.object({
  matchLabels: textMap.optional().describe("Labels that must have exactly these values."),
  matchExpressions: z.array(labelRequirementSchema).optional().describe("Further tests, which must all pass."),
});
export type LabelSelector = z.infer<typeof labelSelectorSchema>;

export const schedulingSchema = z.enum(["Packed", "Distributed"]);
export type Scheduling = z.infer<typeof schedulingSchema>;

export const prioritySchema = z.object({
  type: z.enum(["Counter", "List"]),
  key: text.describe("The name of the counter or list."),
  order: z.enum(["Ascending", "Descending"]).default("Ascending").describe("Ascending puts the least room first."),
});
export type Priority = z.infer<typeof prioritySchema>;

/** A type, because an interface is no shape to Zod, and the published declarations name this one. */
export type Header<ApiVersion extends string, Kind extends string> = {
  apiVersion: z.ZodLiteral<ApiVersion>;
  kind: z.ZodLiteral<Kind>;
  metadata: z.ZodPrefault<typeof objectMetaSchema>;
};

/** A kind's own fields, after those that every resource begins with. */
export function resourceSchema<ApiVersion extends string, Kind extends string, Fields extends z.ZodRawShape>(
  apiVersion: ApiVersion,
  kind: Kind,
  fields: Fields,
): z.ZodObject<Header<ApiVersion, Kind> & Fields> {
  return z.object({
    apiVersion: z.literal(apiVersion).describe("The group and version of this object's schema."),
    kind: z.literal(kind).describe("What this object is."),
    metadata: objectMetaSchema.prefault({}).describe("Name, namespace, labels and annotations."),
    ...fields,
  });
}

export const AGONES_API_VERSION = "agones.dev/v1";
export const ALLOCATION_API_VERSION = "allocation.agones.dev/v1";
export const AUTOSCALING_API_VERSION = "autoscaling.agones.dev/v1";
export const MULTICLUSTER_API_VERSION = "multicluster.agones.dev/v1";
export const STADION_API_VERSION = "stadion.dev/v1alpha1";
export const ARGO_API_VERSION = "argoproj.io/v1alpha1";
