// Apart from the table that uses it, because keepers read that, and must not load zod.
import { z } from "zod";

/** What a verdict may depend on. It travels in heartbeats, so that pools foresee refusals: only add optional fields. */
export const hostAbilitiesSchema = z.object({
  runtime: z.string().max(253),
  /** Process runtime. `privileges`: it can limit a game's. `files`: it can also give each a mount namespace. */
  confines: z.string().max(253).optional(),
  /** Process runtime: the agent is not root, so every game is this user. The first group is its main one. */
  onlyUser: z.object({ uid: z.number(), groups: z.array(z.number()) }).optional(),
  /** Process runtime: games are root unless their template names a user. */
  gamesAreRoot: z.boolean().optional(),
  /** Process runtime: the version of the cgroups that its games get, or else why they get none. */
  cgroups: z.number().optional(),
  whyNoCgroups: z.string().max(500).optional(),
  /** The claims that it offers: `NAMESPACE/NAME`, `NAME` in every namespace, or `*` for all. */
  claims: z.array(z.string()).optional(),
});
export type HostAbilities = z.infer<typeof hostAbilitiesSchema>;
