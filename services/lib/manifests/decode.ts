import { lineFinder, ReadError } from "./documents.js";
import { MANIFEST_BYTES_MAX } from "./limits.js";

/** Stands where the bytes were not text. No decoder produces a lone surrogate, so it cannot be the user's own. */
const UNDECODABLE = "\udc80";
const REPLACEMENT_CHARACTER = "\ufffd";

/** With no byte order mark, UTF-16 shows by the zero byte in its first character. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return "utf-16be";
  return "utf-8";
}

function decodeBytes(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    // Often only a comment was saved in a legacy encoding, so the verdict waits until a value turns out to hold one.
    return new TextDecoder(encoding).decode(bytes).replaceAll(REPLACEMENT_CHARACTER, UNDECODABLE);
  }
}

/** The file as text whose lines end in \n. Marks left by joining files, and by DOS at the end, are dropped. */
export function decode(bytes: Uint8Array): string {
  if (bytes.length > MANIFEST_BYTES_MAX) {
    const message = `the file is larger than ${MANIFEST_BYTES_MAX / 1024 / 1024} MiB`;
    throw new ReadError(1, message, "split it into several files", "FieldValueTooLong");
  }
  const whole = decodeBytes(bytes)
    .replace(/\r\r?\n|\r/g, "\n")
    .replace(/^\ufeff+/gm, "");
  const text = whole.endsWith("\x1a") ? whole.slice(0, -1) : whole;
  const control = text.search(/[^\t\n -\uffff]/);
  if (control < 0) return text;
  const name = `U+${text.charCodeAt(control).toString(16).toUpperCase().padStart(4, "0")}`;
  throw new ReadError(
    lineFinder(text)(control),
    `the file holds the control character ${name}`,
    "check that it is YAML or JSON, and save it as UTF-8",
  );
}

export function checkDecodable(text: string, line: () => number): void {
  if (!text.includes(UNDECODABLE) || !/\p{Cs}/u.test(text)) return;
  throw new ReadError(line(), "this text is not valid UTF-8", "save the file as UTF-8");
}
