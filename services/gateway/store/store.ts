import type { Readable } from "node:stream";

export type StoreSettings =
  | { bucket: string; prefix: string; endpoint?: string; region?: string }
  /** For `dev`, whose hosts are on this machine. */
  | { folder: string };

/** Long enough to begin a transfer, which may then take longer. */
export const ADDRESS_SECONDS = 600;

export interface StoredObject {
  key: string;
  modifiedAt: number;
}

/** Where what is too large for the journal outlives its host. A key is steps with "/" between them. */
export interface Store {
  /** For messages. It holds no credential. */
  readonly shownAs: string;
  /** A URL that takes a PUT of exactly these bytes to this key for a short time, and nothing else. */
  uploadAddress(key: string, bytes: number): Promise<string>;
  /** A URL that answers a GET of this key for a short time, with 404 if there is no such object. */
  downloadAddress(key: string): Promise<string>;
  /** The object appears whole once `content` has ended, and not at all if that throws. `content` is not empty. */
  write(key: string, bytes: number, content: AsyncIterable<Buffer>): Promise<void>;
  /** Undefined if there is no such object. */
  sizeOf(key: string): Promise<number | undefined>;
  /** Undefined if there is no such object. */
  read(key: string): Promise<Readable | undefined>;
  /** Everything below `folder`, which ends in "/". */
  list(folder: string): AsyncIterable<StoredObject>;
  remove(key: string): Promise<void>;
  close(): void;
}
