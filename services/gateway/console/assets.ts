import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import path from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { packageRoot } from "../../lib/system/index.js";
import { ApiError } from "../http/status.js";

interface Asset {
  type: string;
  tag: string;
  plain: Buffer;
  zipped: Buffer;
}

const FOLDER = path.join(packageRoot, "dist/services/console/assets");
const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

async function readAsset(name: string): Promise<[string, Asset]> {
  const plain = await readFile(path.join(FOLDER, name));
  const type = TYPES[path.extname(name)] ?? "text/plain; charset=utf-8";
  const tag = `W/"${createHash("sha256").update(plain).digest("base64url")}"`;
  return [name, { type, tag, plain, zipped: await promisify(gzip)(plain) }];
}

/** Read at the first visit and all at once, so that a page never mixes two builds. */
let assets: Map<string, Asset> | undefined;

async function readAssets(): Promise<Map<string, Asset>> {
  const names = await readdir(FOLDER).catch(() => {
    throw new ApiError(503, "ServiceUnavailable", "the console's page has not been built: run `npm run build`");
  });
  return new Map(await Promise.all(names.map(readAsset)));
}

export async function sendAsset(response: ServerResponse, name: string, code = 200): Promise<void> {
  const asset = (assets ??= await readAssets()).get(name);
  if (!asset) throw new ApiError(404, "NotFound", "the console has no such file");
  const { headers } = response.req;
  response.setHeader("Cache-Control", "no-cache").setHeader("Vary", "Accept-Encoding").setHeader("ETag", asset.tag);
  if (code === 200 && headers["if-none-match"] === asset.tag) return void response.writeHead(304).end();
  const takesGzip = /\bgzip\b/.test(headers["accept-encoding"] ?? "");
  if (takesGzip) response.setHeader("Content-Encoding", "gzip");
  const body = takesGzip ? asset.zipped : asset.plain;
  response.writeHead(code, { "Content-Type": asset.type, "Content-Length": body.length }).end(body);
}
