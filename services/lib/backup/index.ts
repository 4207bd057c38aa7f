export * from "./credentials.js";
export * from "./file.js";
export * from "./restore.js";
export * from "./snapshot.js";

/** Where a gateway serves a backup. */
export const BACKUP_PATH = "/stadion/v1/backup";
