/**
 * What an agent and a keeper say over the keeper's socket, one JSON object a line. A keeper of an earlier release
 * stays until its last game ends, so only add to these.
 */
import type { Failure } from "../errors.js";
import type { StatusAddress } from "../resources/index.js";
import type { HostAbilities } from "../resources/pod-support.js";
import type { ChannelReply, ChannelRequest } from "./host-files.js";
import type { ServerView } from "./host-link.js";
import type { Fault, KeptServer, Placement, ServerFacts, Step } from "./host-runtime.js";

/** Raise it when keepers learn something that new servers need. Keepers of another number get no new servers. */
export const KEEPER_PROTOCOL = 4;
/** From this one on, a keeper collects files and answers `channel`. An earlier one ignores both. */
export const FILES_PROTOCOL = 4;

/** A keeper's one argument. It shows in the process list, so it holds no secret. */
export interface KeeperSettings {
  id: string;
  dataDir: string;
  runtime: string;
  /** From protocol 3 on, so that an agent can write the keeper's record again. */
  version?: string;
  protocol?: number;
}

/** From protocol 3 on, has a keeper write its servers' files again, and listen on a new socket. It kills an earlier one. */
export const REWRITE_FOLDER_SIGNAL = "SIGUSR2";

export interface GameUser {
  uid: number;
  gid: number;
}

/** A lasting folder for a `persistentVolumeClaim`. Without a namespace it is offered to all. */
export interface OfferedClaim {
  namespace?: string;
  name: string;
  path: string;
}

/** A cgroup's folder for each controller. Under version 2 they are the same. */
export interface CgroupPlace {
  version: 1 | 2;
  cpu: string;
  cpuacct: string;
  memory: string;
}

/** Where a host makes its games' cgroups. */
export interface HostCgroups {
  /** The agent's own, or its unit's. */
  base: CgroupPlace;
  /** Begins the name of each, and is that of their parent in `base`. */
  name: string;
  /** Its unit lifts the limits when the agent stops, and the kernel then loses count of the games' memory. */
  mayLapse?: boolean;
  /** The parent is weighted as if it requested this. */
  cpuMillis: number;
}

/** What the host is to one server. It comes with each placement, because a keeper outlives its agent's settings. */
export interface HostProfile {
  name: string;
  address: string;
  addresses: StatusAddress[];
  /** Kept clear of SDK ports. */
  portRanges: [number, number][];
  /** Process runtime: whom games run as. Absent: the keeper's own user. */
  user?: GameUser;
  /** Process runtime: each server has a user of its own instead, and `user` owns what they store on the host. */
  hasServerUsers?: boolean;
  claims?: OfferedClaim[];
  /** Where any other claim is made, by namespace and name. Absent: no other is offered. */
  claimsFolder?: string;
  /** Container runtime: the image that the SDK relay runs in. Absent: the default. */
  relayImage?: string;
  abilities?: HostAbilities;
  /** Process runtime. Absent: games stay in the keeper's cgroup. */
  cgroups?: HostCgroups;
}

/** The values of one Secret or ConfigMap, in base64. */
export type SourceData = Record<string, string>;

/** What the agent has fetched for a server. A source that is optional and does not exist is absent. */
export interface StartInputs {
  secrets: Record<string, SourceData>;
  configMaps: Record<string, SourceData>;
  /** The unpacked `spec.artifact`. */
  artifactDir?: string;
  /** By container: the command that the host maps to its image. */
  commands: Record<string, string[]>;
  /** The PATH that games get. */
  path: string;
}

export type KeeperCommand =
  /**
   * Answered with `servers`. With `adoptAllBut`, the ids of the other live keepers, this keeper first takes over
   * every server of a dead one. Without, it is one that gets no new servers, and exits after its last.
   */
  | { type: "hello"; adoptAllBut?: string[] }
  /** Answered with `pong`, from protocol 3 on. */
  | { type: "ping" }
  | { type: "place"; placement: Placement; view: ServerView; host: HostProfile }
  /** Takes over the processes of a server whose keeper and files are both gone. */
  | { type: "recover"; placement: Placement; view: ServerView; host: HostProfile; steps: Step[] }
  | { type: "start"; uid: string; supplies: StartInputs }
  /** Ends a server whose inputs cannot be fetched. Ignored once it has been started. */
  | { type: "fail"; uid: string; fault: Fault }
  | { type: "show"; uid: string; view: ServerView }
  | { type: "stop"; uid: string; graceSeconds?: number }
  | { type: "forget"; uid: string }
  /** Answered with `channel` and the same id, in any order. */
  | { type: "channel"; id: number; request: ChannelRequest }
  /** Ends every game, then the keeper. */
  | { type: "quit"; graceSeconds: number };

export type KeeperEvent =
  | { type: "servers"; servers: KeptServer[] }
  | { type: "changed"; uid: string; facts: ServerFacts }
  | { type: "pong" }
  | { type: "channel"; id: number; reply: ChannelReply | Failure }
  /** Answers `place` when the keeper lacks something that another host may have. It has kept nothing. */
  | { type: "refused"; uid: string; fault: Fault }
  | { type: "portsBusy"; uid: string; ports: number[] };

/** "true" on a GameServer: start no process, and serve the SDK on `spec.sdkServer`'s ports to a game run by hand. */
export const ATTACH_ANNOTATION = "stadion.dev/attach";
/** "true" on a GameServer: under the process runtime, also serve the SDK on `spec.sdkServer`'s ports. */
export const FIXED_SDK_PORTS_ANNOTATION = "stadion.dev/fixed-sdk-ports";
