/** The interface between the keeper and each way of running a server's containers. */
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { StartInputs } from "../../../protocol/messages/host-keeper.js";
import type { Output } from "../../../protocol/messages/host-files.js";
import type { ServerView } from "../../../protocol/messages/host-link.js";
import type { Container } from "../../../protocol/resources/index.js";
import type { ProbedPort } from "../../../protocol/resources/probe-targets.js";
import type { GameFiles } from "./files/game-files.js";
import type { GameLogs } from "./game-logs.js";
import type { GameOrigin } from "./game-store.js";
import type { Attempt } from "./probes/probing.js";
import type { SdkServer } from "./sdk/server.js";

/** Neither a code nor a signal: the process was adopted, and only its parent could have known them. */
export interface Exit {
  code?: number;
  signal?: string;
  /** True if it was ended for passing its memory limit. */
  outOfMemory?: boolean;
  /** With `outOfMemory`: it was within its limit, if it has one, and the machine was not. */
  isHostOutOfMemory?: boolean;
}

export interface RunningContainer {
  /** Resolves when nothing of the container is left. Never rejects. */
  exited: Promise<Exit>;
  signal(signal: NodeJS.Signals): void;
}

export interface PortUse {
  /** The places in the spec of the ports for which it listens on `containerPort`, and nothing on the one that was told. */
  wrong: number[];
  areAllBound: boolean;
}

/** What a user runs with `stadion exec`, or with `spec.onAllocate`. */
export interface Command {
  id: string;
  argv: string[];
  /** Whether `$(NAME)` in `argv` is one of the container's variables. */
  expands?: boolean;
  /** Its standard input. Default: none. */
  input?: Buffer;
  /** Aborted when the caller has gone. */
  signal: AbortSignal;
  write(stream: keyof Output, data: Buffer): Promise<void>;
}

/** One server's containers, and what they share. */
export interface Pod {
  /** Also called again for a sidecar that has exited. Undefined: this runtime leaves the container out, and has said so. */
  run(container: Container): Promise<RunningContainer | undefined>;
  /** After `adopt`: the container, if it had been started. One that has exited since may be returned or not. */
  find(container: Container): Promise<RunningContainer | undefined>;
  /** Runs a lifecycle hook's command beside the container. */
  exec(container: Container, command: string[]): Promise<Exit>;
  /** Runs a probe's command beside the container. Its variables are expanded, and its output is dropped. */
  probe(container: Container, command: string[], attempt: Attempt): Promise<Exit>;
  /** Runs a user's command beside the container. Absent, like `files`, where the keeper starts no process. */
  command?(container: Container, command: Command): Promise<Exit>;
  /** The container's working folder, until `remove`. */
  files?(container: Container): Promise<GameFiles>;
  /** Connects to a TCP port of this server, and never to another's. The signal destroys the socket. */
  connect(port: ProbedPort, signal: AbortSignal): Promise<Socket>;
  /** The same for UDP: each write and each read is one datagram. It fails if the system says that nothing listens. */
  connectUdp(port: ProbedPort, signal: AbortSignal): Promise<Duplex>;
  /** Only where the runtime maps no ports. */
  portUse?(): PortUse;
  /** What the container has written outside its volumes. Never rejects. */
  diskBytes(container: Container): Promise<number>;
  /** Leaves nothing running or listening. The keeper then removes `folder`. */
  remove(): Promise<void>;
}

export interface PodContext extends GameOrigin {
  inputs: StartInputs;
  view(): ServerView;
  /** The server's own folder, for volumes and the like. It exists. */
  folder: string;
  logs: GameLogs;
  /** Takes the game's connections to the SDK, however they arrive. */
  sdk: SdkServer;
  /** Aborted when the server is told to stop. Slow work, such as a pull, should then give up. */
  stopping: AbortSignal;
  /** Keeps, as JSON, whatever `adopt` will need. */
  save(saved: unknown): void;
  /** Shows what the launcher is waiting for, until the game runs. */
  progress(text: string | undefined): void;
  /** Adds to what the server's status says that the runtime could not honour. */
  addNote(text: string): void;
}

/** What these and a Pod's methods throw is shown to the user as the reason that the start failed: no secrets. */
export interface Launcher {
  /** Cleans up after itself if it throws. */
  open(context: PodContext): Promise<Pod>;
  /** Takes over from a dead keeper, perhaps after a reboot. `saved` is undefined if that died before it saved. */
  adopt(context: PodContext, saved: unknown): Promise<Pod>;
}
