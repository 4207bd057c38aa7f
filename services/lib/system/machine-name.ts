import { hostname } from "node:os";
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
