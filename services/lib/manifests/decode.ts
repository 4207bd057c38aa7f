import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { tooLarge, lineFinder, ReadError } from "./documents.js";
import { MANIFEST_BYTES_MAX } from "./limits.js";

/** The file as text whose lines end in \n. It is UTF-8, unless a byte order mark says UTF-16. */
export function decode(bytes: Uint8Array): string {
  if (bytes.length > MANIFEST_BYTES_MAX) throw tooLarge(1, `is larger than ${MANIFEST_BYTES_MAX / 1024 / 1024} MiB`);
  // Joining files leaves byte order marks at the start of lines, and Windows' `copy` adds a Ctrl-Z at the end.
  const whole = legacyHookDecode(bytes)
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
