import { hashText } from "../protocol/addresses.js";
import { LABEL_LENGTH_MAX } from "../protocol/resources/index.js";

const SUFFIX_LENGTH = 5;

/**
 * How the names of a fleet's sets, or of a set's servers, begin. With a suffix they fit in a label. A name is checked
 * only in its own shard, so owners whose long names differ at the end must not share a stem.
 */
export function stemOf(owner: string): string {
  const room = LABEL_LENGTH_MAX - SUFFIX_LENGTH - 1;
  if (owner.length <= room) return `${owner}-`;
  const digest = hashText(owner).toString(36);
  return `${owner.slice(0, room - digest.length)}${digest}-`;
}
