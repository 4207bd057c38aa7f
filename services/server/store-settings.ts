import { StadionError } from "../../protocol/errors.js";
import type { GatewayOptions } from "../gateway/index.js";

export interface BucketName {
  bucket: string;
  prefix: string;
}

export interface StoreOptions {
  store?: BucketName;
  storeEndpoint?: string;
  storeRegion?: string;
}

/** Checked here, since a parser's error would quote a URL that may hold a password. */
function checkEndpoint(endpoint: string): void {
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search)) return;
  const remedy = "give one such as https://s3.example.com, and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
  throw new StadionError("Invalid", `--store-endpoint is not a plain http or https URL: ${remedy}`);
}

export function storeSettings({ store, storeEndpoint, storeRegion }: StoreOptions): GatewayOptions["store"] {
  if (storeEndpoint) checkEndpoint(storeEndpoint);
  if (store) return { ...store, endpoint: storeEndpoint || undefined, region: storeRegion };
  if (!storeEndpoint) return undefined;
  throw new StadionError("Invalid", "--store-endpoint needs --store: give s3://BUCKET/PREFIX too");
}
