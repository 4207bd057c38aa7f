import { statSync } from "node:fs";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { BACKUP_PATH, BACKUP_SAVED_PATH, decodeBackup } from "../../lib/backup/index.js";
import { writePrivateFile } from "../../lib/system/index.js";
import { connect, hasStatus, type ClusterOptions } from "../../lib/api-client/api.js";
import { print, warn } from "../../lib/terminal/terminal.js";
import { summaryOf } from "./summary.js";

/** The gateway reads the whole journal before it answers. */
const READING_MS_MAX = 10 * 60_000;

export async function backup(file: string, options: ClusterOptions): Promise<void> {
  const api = await connect(options);
  const bytes = await api.download(BACKUP_PATH, { waitMs: READING_MS_MAX });
  // Checked first, so that an earlier backup is never replaced by one that cannot be restored.
  const taken = decodeBackup(bytes, "what the gateway sent");
  try {
    // Renaming would replace a device or a pipe, not write to it.
    if (statSync(file, { throwIfNoEntry: false })?.isFile() === false) throw new Error("it is not a regular file");
    writePrivateFile(file, bytes);
  } catch (error) {
    throw new StadionError("Invalid", `cannot write ${file} (${messageOf(error)}): give another file`);
  }
  print(`Saved ${summaryOf(taken)} to ${file}.`);
  await api
    .request("POST", BACKUP_SAVED_PATH, { query: { takenAt: String(taken.takenAt) } })
    .catch((error: unknown) => {
      // The backup before an upgrade comes from a gateway that keeps no such note.
      if (!hasStatus(error, 404)) warn(`the backup is whole, but its age metric was not updated: ${messageOf(error)}`);
    });
}
