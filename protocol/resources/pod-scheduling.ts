import { z } from "zod";
import { noted, text, texts, whole } from "./fields.js";

// Nothing here is required, and an operator is any text: what a host cannot make sense of, it refuses.

const requirementSchema = z.object({ key: text, operator: text, values: texts }).partial();
export type NodeRequirement = z.infer<typeof requirementSchema>;

const termSchema = z
  .object({ matchExpressions: z.array(requirementSchema), matchFields: z.array(requirementSchema) })
  .partial();
export type NodeTerm = z.infer<typeof termSchema>;

export const nodeAffinitySchema = noted(
  z
    .object({
      requiredDuringSchedulingIgnoredDuringExecution: z.object({ nodeSelectorTerms: z.array(termSchema) }).partial(),
      preferredDuringSchedulingIgnoredDuringExecution: z.array(
        z.object({ weight: whole, preference: termSchema }).partial(),
      ),
    })
    .partial(),
  { zeroIsBlank: true },
);
