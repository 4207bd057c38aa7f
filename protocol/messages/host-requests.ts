/** Requests between agents and gateways. Each is answered with its reply or a `Failure`. */
import { z } from "zod";
import type { SourceData } from "./host-keeper.js";

const name = z.string().min(1).max(253);
const server = z.object({ namespace: name, name, uid: name });

/** From an agent, on its secrets topic: one Secret or ConfigMap that a server of that host names. */
export const sourceRequestSchema = z.object({
  server,
  kind: z.enum(["Secret", "ConfigMap"]),
  name,
  /** Absent from an agent that cannot read how the largest are encoded. */
  readsLarge: z.boolean().optional(),
});
export type SourceRequest = z.infer<typeof sourceRequestSchema>;

export interface SourceReply {
  /** Absent if there is no such object. */
  data?: SourceData;
}

/** From an agent, on its builds topic: where to read the pushed build that a server of that host names. */
export const buildRequestSchema = z.object({ server });
export type BuildRequest = z.infer<typeof buildRequestSchema>;

export interface BuildReply {
  /** Short-lived, and a 404 if the build was never pushed. Absent if the cluster has no store. */
  url?: string;
}

/** To an empty request on an agent's artifacts topic: the digests that any server, set or retained revision names. */
export interface ArtifactsReply {
  digests: string[];
}

/** From a gateway, on a host's logs topic. Without `uid`, the latest server of that name is meant. */
export const logRequestSchema = z.object({
  namespace: name,
  name,
  uid: name.optional(),
  /** Only this match's part of the log. */
  match: name.optional(),
  /** Default: the game's. */
  container: name.optional(),
  /** In bytes from the first that was ever written. A negative one counts back from the end. */
  offset: z.number().int(),
});
export type LogRequest = z.infer<typeof logRequestSchema>;

export interface LogReply {
  uid: string;
  startedAt: number;
  /** Empty when there is no more for now. */
  data: Uint8Array;
  next: number;
  /** How much has been written so far. */
  end: number;
  /** How the Secrets that the server was given show in or just before `data`. A Secret may have changed since. */
  secrets?: string[];
  /** Once the server has ended: when and why, as a line of text. */
  ending?: string;
}
