/**
 * How logs and files leave a host. A server's life is cut into parts, one for each match and one for what follows the
 * last. A part's logs, with the collected files if it is the last, make a parcel: a flat folder with an index, which
 * has the same form in the host's spool and in the store.
 */
import { z } from "zod";
import { COLLECTED_FILES_MAX, GAME_PATH_BYTES_MAX } from "../game-paths.js";

/** These become steps of a key in the store, and of a path on a host. */
const step = z.string().regex(/^\w[\w.-]{0,252}$/);
const matchName = z.string().regex(/^[\w.-]{1,253}-[0-9a-z]{8,16}$/);
const bytes = z.int().min(0);
const sentence = z.string().max(4096);
const server = z.object({ namespace: step, name: step, uid: step });

export const PARCEL_INDEX = "index.json";
export const PARCEL_INDEX_BYTES_MAX = 256 * 1024;
/** The most that S3 takes in one request. */
export const OBJECT_BYTES_MAX = 5 * 2 ** 30;
/** Of one server, so that its log is read in bounded time. */
export const PARCELS_READ_MAX = 20;

const keptFile = z.object({ path: z.string().max(GAME_PATH_BYTES_MAX), bytes });

export const parcelSchema = z.object({
  server,
  match: matchName.optional(),
  /** Counts the server's parts from 0. */
  number: z.int().min(0),
  packedAt: z.number(),
  /** How the part ended. Absent from a copy of a match that was still running. */
  ending: sentence.optional(),
  gameContainer: step,
  logs: z.array(z.object({ container: step, object: step, bytes })),
  files: z.array(keptFile.extend({ object: step })).max(COLLECTED_FILES_MAX),
  /** What is missing from it, and why. */
  notes: z.array(sentence).max(16),
});
export type Parcel = z.infer<typeof parcelSchema>;

/** Tells apart the parcels of all servers that have had one name. */
export function parcelId({ server: { uid }, match }: Pick<Parcel, "server" | "match">): string {
  return match === undefined ? `server-${uid}` : `match-${match.slice(match.lastIndexOf("-") + 1)}`;
}

/** From an agent, on its files topic. */
export const spoolRequestSchema = z.discriminatedUnion("type", [
  /** Answered with an `AddressReply`. */
  z.object({
    type: z.literal("address"),
    server,
    match: matchName.optional(),
    object: step,
    bytes: bytes.max(OBJECT_BYTES_MAX),
  }),
  /** For the match's record. Each replaces the one before it. */
  z.object({
    type: z.literal("report"),
    server,
    match: matchName,
    files: z.array(keptFile).max(COLLECTED_FILES_MAX),
    message: sentence.optional(),
  }),
]);
export type SpoolRequest = z.infer<typeof spoolRequestSchema>;

export interface AddressReply {
  /** Takes one PUT of that many bytes. Absent if the cluster has no store. */
  url?: string;
}

/** From a gateway, on a host's files topic. */
export const filesRequestSchema = z.discriminatedUnion("type", [
  /** Answered with a `SpoolStatus`. */
  z.object({ type: z.literal("status") }),
  /** Answered with `{ parcels }`: the latest that the spool holds. */
  z.object({ type: z.literal("parcels"), namespace: step, name: step, match: matchName.optional() }),
  /** Answered with `{ data }`. */
  z.object({ type: z.literal("read"), uid: step, number: z.int(), object: step, offset: bytes }),
  /** These go on to the server's keeper, and are answered with a `ChannelReply`. */
  z.object({
    type: z.literal("open"),
    uid: step,
    channel: step,
    container: step.optional(),
    what: z.union([z.object({ path: z.string() }), z.object({ command: z.array(z.string()).min(1) })]),
  }),
  /** `touch` keeps a channel open while its reader is slow. */
  z.object({ type: z.enum(["pull", "touch", "close"]), uid: step, channel: step }),
]);
export type FilesRequest = z.infer<typeof filesRequestSchema>;
export type ChannelRequest = Extract<FilesRequest, { channel: string }>;

/** In base64, since it is JSON from the keeper to the agent, and from the gateway to a client. */
export interface Output {
  stdout?: string;
  stderr?: string;
}

/** One line of the answer to an exec. The last has the exit code, or says why there is none. */
export interface ExecLine extends Output {
  exitCode?: number;
  error?: string;
}

export interface ChannelReply {
  /** Answers `open` for a file, whose content then comes as `stdout`. */
  bytes?: number;
  output?: Output[];
  /** Nothing follows. For a file it is 0. */
  exitCode?: number;
}

export interface SpoolStatus {
  waiting: number;
  waitingBytes: number;
  bytesMax: number;
  /** Why they wait, if an upload has failed. */
  problem?: string;
  /** Parcels that have lost something in the last day, since the agent started. */
  dropped: number;
}
