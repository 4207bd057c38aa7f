/** Windows' Explorer compresses large files with Deflate64, which neither Node.js nor yauzl can read. */
import { open, type FileHandle } from "node:fs/promises";
import { PassThrough, Writable, type Readable } from "node:stream";
import { configure, Reader, ZipReader } from "./zip-js.js";

/** All that one chunk holds is in memory at once, and that may be 30,000 times its size. */
const CHUNK_BYTES = 8 * 1024;

configure({ useWebWorkers: false, chunkSize: CHUNK_BYTES });

class ArchiveReader extends Reader<FileHandle> {
  constructor(
    private readonly file: FileHandle,
    size: number,
  ) {
    super(file);
    this.size = size;
  }

  override async readUint8Array(position: number, length: number): Promise<Uint8Array> {
    const { buffer, bytesRead } = await this.file.read(new Uint8Array(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  }
}

export interface Deflate64Zip {
  /** The content of the entry whose header is at that offset. Ask in the order of the zip's directory. */
  read(offset: number): Promise<Readable>;
  close(): Promise<void>;
}

export async function openDeflate64(archive: string): Promise<Deflate64Zip> {
  const file = await open(archive);
  const zip = new ZipReader(new ArchiveReader(file, (await file.stat()).size), { filenameValidation: "tolerant" });
  const entries = zip.getEntriesGenerator();
  return {
    async read(offset) {
      for (let next = await entries.next(); !next.done; next = await entries.next()) {
        if (next.value.offset !== offset || next.value.directory) continue;
        const content = new PassThrough();
        next.value.getData(Writable.toWeb(content)).catch((error: Error) => content.destroy(error));
        return content;
      }
      throw new Error("its directory is damaged");
    },
    close: () => file.close(),
  };
}
