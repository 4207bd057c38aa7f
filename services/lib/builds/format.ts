import { open } from "node:fs/promises";
import { Header } from "tar";

const TAR_BLOCK_BYTES = 512;
/** By their first bytes. */
const UNSUPPORTED = { zstd: "\x28\xb5\x2f\xfd", xz: "\xfd7zXZ", bzip2: "BZh91AY&", "7-Zip": "7z\xbc\xaf" };

function isTarHeader(block: Buffer): boolean {
  try {
    return new Header(block).cksumValid;
  } catch {
    return false;
  }
}

/** The content tells, not the name. A tar may be gzipped. Throws for anything else. */
export async function archiveFormat(file: string): Promise<"zip" | "tar"> {
  const handle = await open(file);
  const { buffer } = await handle
    .read(Buffer.alloc(TAR_BLOCK_BYTES), 0, TAR_BLOCK_BYTES, 0)
    .finally(() => handle.close());
  const startsWith = (magic: string): boolean => buffer.toString("latin1").startsWith(magic);
  if (startsWith("PK\x03\x04")) return "zip";
  if (startsWith("\x1f\x8b") || isTarHeader(buffer)) return "tar";
  const [format] = Object.entries(UNSUPPORTED).find(([, magic]) => startsWith(magic)) ?? [];
  throw new Error(format ? `it is compressed with ${format}, which is not supported` : "it is not an archive");
}
