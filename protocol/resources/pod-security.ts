import { z } from "zod";
import { flag, integer, noted, text, texts } from "./fields.js";

// Hosts judge the values, since what they can honour differs.
const id = noted(integer(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER), { zeroCounts: true });
const choice = noted(flag, { zeroCounts: true });
const profileSchema = z.object({ type: text, localhostProfile: text }).partial();
export type SecurityProfile = z.infer<typeof profileSchema>;

const shared = {
  runAsUser: id,
  runAsGroup: id,
  runAsNonRoot: choice,
  seccompProfile: profileSchema,
  appArmorProfile: profileSchema,
  seLinuxOptions: z.object({ level: text, role: text, type: text, user: text }).partial(),
  windowsOptions: z
    .object({ gmsaCredentialSpec: text, gmsaCredentialSpecName: text, runAsUserName: text, hostProcess: flag })
    .partial(),
};

export const containerSecuritySchema = z
  .object({
    ...shared,
    allowPrivilegeEscalation: choice,
    privileged: flag,
    readOnlyRootFilesystem: flag,
    procMount: text,
    capabilities: z.object({ add: texts, drop: texts }).partial(),
  })
  .partial();

export const podSecuritySchema = z
  .object({
    ...shared,
    fsGroup: id,
    fsGroupChangePolicy: text,
    seLinuxChangePolicy: text,
    supplementalGroups: z.array(id),
    supplementalGroupsPolicy: text,
    sysctls: z.array(z.object({ name: text, value: text }).partial()),
  })
  .partial();

export type Security = z.infer<typeof containerSecuritySchema> & z.infer<typeof podSecuritySchema>;
