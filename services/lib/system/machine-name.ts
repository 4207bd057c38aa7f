import { hostname, userInfo } from "node:os";
import { LABEL_LENGTH_MAX } from "../../../protocol/resources/labels.js";

/** The machine's own name, as a resource may be called. */
export function machineName(): string {
  const words = hostname()
    .split(".")[0]
    ?.toLowerCase()
    .slice(0, LABEL_LENGTH_MAX)
    .match(/[a-z0-9]+/g);
  return words?.join("-") ?? "machine";
}

/** For the audit log, of a command that needs no credential. No credential's name has a colon. */
export function localUser(): string {
  let user = `uid-${process.getuid?.()}`;
  try {
    user = userInfo().username;
  } catch {
    // A container's user often has no name.
  }
  return `local:${user}@${machineName()}`;
}
