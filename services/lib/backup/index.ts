export * from "./credentials.js";
export * from "./file.js";
export * from "./restore.js";
export * from "./salvage.js";
export * from "./snapshot.js";

/** Where a gateway serves a backup. */
export const BACKUP_PATH = "/stadion/v1/backup";
/** Where a client says, with `?takenAt=`, that it has saved one. */
export const BACKUP_SAVED_PATH = `${BACKUP_PATH}/saved`;
