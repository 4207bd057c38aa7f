import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, open, readdir, rename, rm, rmdir, stat, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { StadionError } from "../../../protocol/errors.js";
import { mebibytes } from "../../../protocol/words.js";
import { diskSpace, errorCode, LOOPBACK } from "../../lib/system/index.js";
import { ADDRESS_SECONDS, type Store, type StoredObject } from "./store.js";

/** The journal is on the same disk, and must keep its room. */
const FREE_SHARE_MIN = 0.1;
const FREE_BYTES_ENOUGH = 2 * 2 ** 30;
/** Objects are written here first. One that has not grown for an hour is from a process that was killed. */
const DRAFTS = "drafts/";
const DRAFT_IDLE_MS_MAX = 3_600_000;

function unlessMissing(error: unknown): undefined {
  if (errorCode(error) !== "ENOENT") throw error;
}

/** A folder, with a listener on loopback, so that hosts use it as they would a bucket. */
export class FolderStore implements Store {
  /** By the secret path. One with `bytes` is for a PUT. */
  private readonly addresses = new Map<string, { key: string; bytes?: number }>();
  private readonly server = createServer({ requestTimeout: 0 }, (request, response) => {
    this.answer(request, response).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(error instanceof StadionError ? 507 : 500).end();
    });
  });

  private constructor(readonly shownAs: string) {}

  static async open(folder: string): Promise<FolderStore> {
    const store = new FolderStore(folder);
    for await (const { key, modifiedAt } of store.list(DRAFTS))
      if (Date.now() - modifiedAt > DRAFT_IDLE_MS_MAX) await rm(store.fileOf(key), { force: true });
    await once(store.server.listen(0, LOOPBACK), "listening");
    return store;
  }

  async uploadAddress(key: string, bytes: number): Promise<string> {
    return this.newAddress({ key, bytes });
  }

  async downloadAddress(key: string): Promise<string> {
    return this.newAddress({ key });
  }

  async write(key: string, bytes: number, content: AsyncIterable<Buffer>): Promise<void> {
    const { freeBytes = Infinity, totalBytes = 0 } = diskSpace(path.dirname(this.shownAs)) ?? {};
    if (freeBytes - bytes < Math.min(totalBytes * FREE_SHARE_MIN, FREE_BYTES_ENOUGH)) {
      const message = `the store ${this.shownAs} has no room for ${mebibytes(bytes)}: free some space on its disk`;
      throw new StadionError("Unavailable", message);
    }
    const [file, draft] = [this.fileOf(key), this.fileOf(DRAFTS + randomBytes(8).toString("hex"))];
    await mkdir(path.dirname(draft), { recursive: true, mode: 0o700 });
    try {
      await writeFile(draft, content, { mode: 0o600, flush: true });
      await mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
      await rename(draft, file);
    } finally {
      await rm(draft, { force: true });
    }
  }

  async sizeOf(key: string): Promise<number | undefined> {
    return (await stat(this.fileOf(key)).catch(unlessMissing))?.size;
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

  private newAddress(grant: { key: string; bytes?: number }): string {
    const secret = `/${randomBytes(16).toString("hex")}`;
    this.addresses.set(secret, grant);
    setTimeout(() => this.addresses.delete(secret), ADDRESS_SECONDS * 1000).unref();
    return `http://${LOOPBACK}:${(this.server.address() as AddressInfo).port}${secret}`;
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { key, bytes } = this.addresses.get(request.url ?? "") ?? {};
    if (key && bytes === undefined && request.method === "GET") return this.send(key, response);
    const fits = request.method === "PUT" && request.headers["content-length"] === String(bytes);
    if (!key || bytes === undefined || !fits) return void response.writeHead(403).end();
    await this.write(key, bytes, request);
    response.end();
  }

  private async send(key: string, response: ServerResponse): Promise<void> {
    const bytes = await this.sizeOf(key);
    const content = bytes === undefined ? undefined : await this.read(key);
    if (content) await pipeline(content, response.writeHead(200, { "Content-Length": bytes }));
    else response.writeHead(404).end();
  }
}
