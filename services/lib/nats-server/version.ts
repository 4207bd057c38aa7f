import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { StadionError } from "../../../protocol/errors.js";

export const NATS_VERSION_MIN = "2.10.27";

export function isSupportedVersion(version: string): boolean {
  const [release = "", preRelease] = version.split("-");
  const order = release.localeCompare(NATS_VERSION_MIN, "en", { numeric: true });
  return order > 0 || (order === 0 && preRelease === undefined);
}

/** `what` names the server: a file, or an address. */
export function requireSupportedVersion(version: string, what: string, remedy: string): void {
  if (isSupportedVersion(version)) return;
  throw new StadionError(
    "UnsupportedVersion",
    `${what} is nats-server ${version}, and Stadion needs ${NATS_VERSION_MIN} or newer ` +
      `(an older one can let two writers past the journal's fence): ${remedy}`,
  );
}

/** Undefined if the file does not run, or is some other program. */
export async function versionOfBinary(file: string): Promise<string | undefined> {
  try {
    const { stdout } = await promisify(execFile)(file, ["--version"], { timeout: 30_000 });
    return /nats-server.*?v?(\d+\.\d+\.\d+\S*)/.exec(stdout)?.[1];
  } catch {
    return undefined;
  }
}
