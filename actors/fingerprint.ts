import { hashText } from "../protocol/addresses.js";

/** Stands for a text in a record. Two hashes and the length make a chance collision negligible. */
export function fingerprintOf(text: string): string {
  return [text.length, hashText(text), hashText(`${text.length}${text}`)].map((part) => part.toString(36)).join("-");
}
