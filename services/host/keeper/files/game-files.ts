import { StadionError } from "../../../../protocol/errors.js";
import { shown } from "../../../../protocol/resources/problems.js";

export interface OpenFile {
  /** Its size when it was opened. No more than that is read. */
  bytes: number;
  /** May end early, if the file shrinks. */
  read(): AsyncIterable<Buffer>;
  /** Gives the file a second name, which takes no time and no room. False if it must be copied instead. */
  linkTo?(target: string): boolean;
  close(): void;
}

/** A container's working folder. Paths are relative to it, and plain. */
export interface GameFiles {
  /** Opens a regular file that lies inside the folder, or throws a `StadionError`. */
  open(path: string): Promise<OpenFile>;
  /** What may be files. It follows no link to a folder, and may skip the folders for which `enters` is false. */
  list(enters: (folder: string) => boolean): AsyncIterable<string>;
}

export const noSuchFile = (path: string): StadionError =>
  new StadionError("NotFound", `there is no ${shown(path)} in the game's working folder`);

export const leadsOut = (path: string): StadionError =>
  new StadionError("Forbidden", `${shown(path)} leads out of the game's working folder`);

export const notAFile = (path: string, isFolder: boolean): StadionError =>
  new StadionError(
    "Invalid",
    `${shown(path)} is ${isFolder ? "a folder" : "a pipe, a socket or a device"}, not a file`,
  );
