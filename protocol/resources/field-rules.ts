/** The terms of the table in pod-support.ts. */
import type { GameServerSpec } from "./game-server.js";
import type { HostAbilities } from "./host-abilities.js";
import type { Container } from "./pod.js";

export type { HostAbilities };

export interface Shortfall {
  /** `ignored` is harmless. `limited` runs, and the server's status says what it lacks. `refused` does not run. */
  verdict: "ignored" | "limited" | "refused";
  /** For `refused`, the cause and the remedy. For the others, it goes on from the field's name. */
  message: string;
  /** Which hosts refuse it, where their runtime alone does not decide that. */
  by?: string;
}
export type Verdict = Shortfall | { verdict: "honoured" };

export interface FieldContext {
  host: HostAbilities;
  spec: GameServerSpec;
  /** The object that has the field. */
  parent: Record<string, unknown>;
  /** For the fields of a container. */
  container?: Container;
}

/** It is not asked about a field that is null, "", or an empty list or object. */
export type FieldRule = Verdict | ((value: never, context: FieldContext) => Verdict);

export const HONOURED: Verdict = { verdict: "honoured" };
export const limited = (message: string): Verdict => ({ verdict: "limited", message });
export const refused = (cause: string, remedy: string, by?: string): Verdict => ({
  verdict: "refused",
  message: `${cause}; ${remedy}`,
  ...(by && { by }),
});
export const ignored = (why?: string): Verdict => ({
  verdict: "ignored",
  message: `is kept, but has no effect${why ? `: ${why}` : " outside Kubernetes"}`,
});

export const each = (fields: string, rule: FieldRule, above = ""): Record<string, FieldRule> =>
  Object.fromEntries(fields.split(" ").map((field) => [above + field, rule]));

export const below = (above: string, rows: Record<string, FieldRule>): Record<string, FieldRule> =>
  Object.fromEntries(Object.entries(rows).map(([field, rule]) => [above + field, rule]));

/** For a field of which one value asks for nothing. */
export const unless =
  (harmless: unknown, verdict: Verdict): FieldRule =>
  (value: unknown) =>
    value === harmless ? HONOURED : verdict;

export const under =
  (runtime: string, verdict: Verdict): FieldRule =>
  (value: unknown, { host }) =>
    host.runtime === runtime && value !== false ? verdict : HONOURED;

export const NO_DEVICES = refused("hosts do not hand out devices", "remove it, and choose hosts by their labels");
