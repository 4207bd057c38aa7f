import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { mkdir, open, readdir, rename, rm, rmdir, stat } from "node:fs/promises";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { diskSpace, errorCode, LOOPBACK } from "../../lib/system/index.js";
import { ADDRESS_SECONDS, type Store, type StoredObject } from "./store.js";

/** The journal is on the same disk, and must keep its room. */
const FREE_SHARE_MIN = 0.1;
const FREE_BYTES_ENOUGH = 2 * 2 ** 30;

function unlessMissing(error: unknown): undefined {
  if (errorCode(error) !== "ENOENT") throw error;
}

/** A folder, with a listener on loopback, so that hosts upload to it as they would to a bucket. */
export class FolderStore implements Store {
  private readonly uploads = new Map<string, { key: string; bytes: number }>();
  private readonly server = createServer({ requestTimeout: 0 }, (request, response) => {
    void this.receive(request)
      .catch(() => 500)
      .then((status) => response.writeHead(status).end());
  });

  private constructor(readonly shownAs: string) {}

  static async open(folder: string): Promise<FolderStore> {
    const store = new FolderStore(folder);
    await once(store.server.listen(0, LOOPBACK), "listening");
    return store;
  }

  async uploadAddress(key: string, bytes: number): Promise<string> {
    const secret = `/${randomBytes(16).toString("hex")}`;
    this.uploads.set(secret, { key, bytes });
    setTimeout(() => this.uploads.delete(secret), ADDRESS_SECONDS * 1000).unref();
    return `http://${LOOPBACK}:${(this.server.address() as AddressInfo).port}${secret}`;
  }

  async read(key: string): Promise<Readable | undefined> {
    return (await open(this.fileOf(key)).catch(unlessMissing))?.createReadStream();
  }

  async *list(folder: string): AsyncGenerator<StoredObject> {
    for (const name of (await readdir(this.fileOf(folder)).catch(unlessMissing)) ?? []) {
      const key = folder + name;
      const stats = await stat(this.fileOf(key)).catch(unlessMissing);
      if (stats?.isDirectory()) yield* this.list(`${key}/`);
      else if (stats) yield { key, modifiedAt: stats.mtimeMs };
    }
  }

  async remove(key: string): Promise<void> {
    await rm(this.fileOf(key), { force: true });
    // Only an empty folder can be removed.
    for (let above = path.dirname(key); above !== "."; above = path.dirname(above))
      await rmdir(this.fileOf(above)).catch(() => {});
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private fileOf(key: string): string {
    return path.join(this.shownAs, key);
  }

  /** Gives the HTTP status. */
  private async receive(request: IncomingMessage): Promise<number> {
    const upload = this.uploads.get(request.url ?? "");
    if (!upload || request.method !== "PUT" || request.headers["content-length"] !== String(upload.bytes)) return 403;
    const { freeBytes = Infinity, totalBytes = 0 } = diskSpace(path.dirname(this.shownAs)) ?? {};
    if (freeBytes - upload.bytes < Math.min(totalBytes * FREE_SHARE_MIN, FREE_BYTES_ENOUGH)) return 507;
    const file = this.fileOf(upload.key);
    const draft = path.join(path.dirname(file), `.${randomBytes(4).toString("hex")}.draft`);
    await mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
    try {
      await pipeline(request, createWriteStream(draft, { mode: 0o600 }));
      await rename(draft, file);
    } finally {
      await rm(draft, { force: true });
    }
    return 200;
  }
}
