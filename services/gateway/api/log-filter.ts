import { everyContainer, sourcesOf } from "../../../protocol/resources/pod-sources.js";
import type { Secret } from "../../../protocol/resources/index.js";
import {
  longestFirst,
  soundsSecret,
  spellingsOf,
  spellingsOfSecrets,
  withoutCredentials,
  withoutValues,
} from "../../../protocol/secrets/index.js";
import { specOf } from "../../../protocol/views/game-server.js";
import type { Call } from "./call.js";

/** A longer line is sent in parts. A reader that wants a log's end is read this much more, to see a line's start. */
export const LINE_BYTES_MAX = 64 * 1024;
const NEWLINE = "\n".charCodeAt(0);

/** The spellings of the Secrets that a server names or, once its record has gone, of all that it could have named. */
export function logSecretsOf(call: Call): string[] {
  const { model } = call.context;
  const server = model.get("GameServer", call.namespace, call.name);
  const pod = server && specOf(server, model.setOf(server)).template.spec;
  const sources = pod && sourcesOf(pod);
  const secrets = [...model.list("Secret", call.namespace)]
    .filter((secret) => sources?.some(({ kind, name }) => kind === "Secret" && name === secret.name) ?? true)
    .map(({ data }) => (data.spec as Pick<Secret, "data">).data ?? {});
  const variables = pod ? everyContainer(pod).flatMap(({ env = [] }) => env) : [];
  const written = variables.flatMap(({ name, value }) => (value && soundsSecret(name) ? value : []));
  return longestFirst([...spellingsOfSecrets(secrets), ...spellingsOf(written)]);
}

/** Hides secrets in a log that comes in pieces. It works on whole lines, so that no piece's end divides a secret. */
export class LogFilter {
  private held: Buffer = Buffer.alloc(0);

  /** The first `unwanted` bytes are only looked at: a reader must not be able to begin in the middle of a secret. */
  constructor(
    /** Undefined for a reader from whom nothing is hidden. */
    private spellings: string[] | undefined,
    private unwanted = 0,
  ) {}

  /** `more` are the spellings that the host has found in this piece. Returns what can be sent so far. */
  push(piece: Uint8Array, more: string[] = []): Buffer {
    if (this.spellings && more.length > 0) this.spellings = longestFirst([...this.spellings, ...more]);
    const bytes = Buffer.concat([this.held, piece]);
    const whole = this.spellings ? bytes.lastIndexOf(NEWLINE) + 1 : bytes.length;
    this.held = bytes.subarray(whole);
    const lines = this.shown(bytes.subarray(0, whole));
    if (this.held.length <= this.unwanted + 2 * LINE_BYTES_MAX) return lines;
    const line = this.flush();
    this.held = line.subarray(-LINE_BYTES_MAX);
    return Buffer.concat([lines, line.subarray(0, -LINE_BYTES_MAX)]);
  }

  /** The last line, which has no end. */
  flush(): Buffer {
    const { held } = this;
    this.held = Buffer.alloc(0);
    return this.shown(held);
  }

  private shown(lines: Buffer): Buffer {
    const skipped = Math.min(this.unwanted, lines.length);
    this.unwanted -= skipped;
    if (skipped === 0) return this.hidden(lines);
    if (skipped === lines.length) return Buffer.alloc(0);
    const start = lines.lastIndexOf(NEWLINE, skipped - 1) + 1;
    const end = lines.indexOf(NEWLINE, skipped - 1) + 1 || lines.length;
    const cutLine = this.hidden(lines.subarray(start, end));
    return Buffer.concat([
      cutLine.subarray(Math.max(0, cutLine.length - (end - skipped))),
      this.hidden(lines.subarray(end)),
    ]);
  }

  private hidden(lines: Buffer): Buffer {
    if (!this.spellings) return lines;
    const text = lines.toString();
    const shown = withoutCredentials(withoutValues(text, this.spellings));
    // Output that is not UTF-8 keeps its bytes.
    return shown === text ? lines : Buffer.from(shown);
  }
}
