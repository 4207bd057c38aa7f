import { chmodSync, mkdirSync } from "node:fs";
import path from "node:path";
import type { ServerRef } from "../../../protocol/messages/host-link.js";
import { toToken } from "../../../protocol/subjects.js";

/** Keeps a folder's name within the 255 bytes that file systems allow. */
const NAME_LENGTH_MAX = 120;

/** Where things are in a host's data folder. Games may reach only `games` and `artifacts`. */
export class HostLayout {
  readonly keepers: string;
  readonly servers: string;
  readonly games: string;
  readonly logs: string;
  readonly artifacts: string;
  readonly artifactNotes: string;
  /** Logs and collected files on their way to the store. */
  readonly spool: string;

  constructor(readonly dataDir: string) {
    this.keepers = path.join(dataDir, "keepers");
    this.servers = path.join(dataDir, "servers");
    this.games = path.join(dataDir, "games");
    this.logs = path.join(dataDir, "logs");
    this.artifacts = path.join(dataDir, "artifacts");
    this.artifactNotes = path.join(dataDir, "artifact-notes");
    this.spool = path.join(dataDir, "spool");
  }

  create(): void {
    for (const folder of [this.keepers, this.servers, this.logs]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const folder of [this.games, this.artifacts]) {
      mkdirSync(folder, { recursive: true });
      chmodSync(folder, 0o711);
    }
  }

  /** The keeper's records of one server. */
  server(uid: string): string {
    return path.join(this.servers, toToken(uid));
  }

  /** One server's working folders and volumes. */
  game(uid: string): string {
    return path.join(this.games, toToken(uid));
  }

  /** Where a keeper leaves a server's collected files, for the agent to pack. */
  collected(uid: string): string {
    return path.join(this.spool, `${toToken(uid)}.collected`);
  }

  logsOf(server: ServerRef): string {
    return path.join(this.logs, logFolderPrefix(server) + toToken(server.uid));
  }
}

export function logFolderPrefix({ namespace, name }: Pick<ServerRef, "namespace" | "name">): string {
  return `${namespace}_${name.slice(0, NAME_LENGTH_MAX)}_`;
}

/** Relative to the keepers' folder, since a socket's whole path may have no more than about 100 bytes. */
export function socketName(keeperId: string): string {
  return `${keeperId}.sock`;
}
