import type { Readable } from "node:stream";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { outboundAgents, throughProxy } from "../../lib/outbound/index.js";
import { errorCode } from "../../lib/system/index.js";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  getSignedUrl,
  ListObjectsV2Command,
  NoSuchKey,
  PutObjectCommand,
  S3Client,
} from "./aws-sdk.js";
import { ADDRESS_SECONDS, type Store, type StoredObject, type StoreSettings } from "./store.js";

/** For the start of an answer, retries included. A reader then turns to the host. */
const ANSWER_WAIT_MS = 5000;
const IDLE_MS_MAX = 90_000;

type BucketSettings = Exclude<StoreSettings, { folder: string }>;

/** A bucket of S3, or of anything that speaks it. Credentials come from where the AWS SDK looks for them. */
export class S3Store implements Store {
  readonly shownAs: string;
  private readonly client: S3Client;
  private readonly bucket: string;
  private readonly prefix: string;
  private readonly through: string;

  constructor({ bucket, prefix, endpoint, region }: BucketSettings) {
    this.bucket = bucket;
    this.prefix = prefix && `${prefix}/`;
    this.shownAs = `s3://${bucket}/${prefix}`;
    // Its notice that later versions need Node.js 22 would break the log's JSON. The bundled one does not.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
    region ||= process.env.AWS_REGION || "us-east-1";
    const address = endpoint ?? `https://${bucket}.s3.${region}.amazonaws.com`;
    this.through = URL.canParse(address) ? throughProxy(new URL(address)) : "";
    this.client = new S3Client({
      endpoint,
      region,
      forcePathStyle: endpoint !== undefined,
      // Otherwise an address would carry the checksum of an empty body.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      requestHandler: { socketTimeout: IDLE_MS_MAX, ...outboundAgents() },
    });
  }

  uploadAddress(key: string, bytes: number): Promise<string> {
    const put = new PutObjectCommand({ ...this.place(key), ContentLength: bytes });
    return this.call(() => getSignedUrl(this.client, put, { expiresIn: ADDRESS_SECONDS }));
  }

  read(key: string): Promise<Readable | undefined> {
    return this.call(async (abortSignal) => {
      try {
        return (await this.client.send(new GetObjectCommand(this.place(key)), { abortSignal })).Body as Readable;
      } catch (error) {
        if (error instanceof NoSuchKey) return undefined;
        throw error;
      }
    });
  }

  async *list(folder: string): AsyncGenerator<StoredObject> {
    let next: string | undefined;
    do {
      const query = { Bucket: this.bucket, Prefix: this.prefix + folder, ContinuationToken: next };
      const page = await this.call((abortSignal) => this.client.send(new ListObjectsV2Command(query), { abortSignal }));
      for (const { Key = "", LastModified } of page.Contents ?? [])
        yield { key: Key.slice(this.prefix.length), modifiedAt: LastModified?.getTime() ?? Date.now() };
      next = page.NextContinuationToken;
    } while (next);
  }

  async remove(key: string): Promise<void> {
    await this.call((abortSignal) => this.client.send(new DeleteObjectCommand(this.place(key)), { abortSignal }));
  }

  close(): void {
    this.client.destroy();
  }

  private place(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + key };
  }

  private async call<Result>(send: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    // Not AbortSignal.timeout, which would also cut off a body that is being read.
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), ANSWER_WAIT_MS);
    try {
      return await send(late.signal);
    } catch (cause) {
      const why = late.signal.aborted
        ? `no answer in ${ANSWER_WAIT_MS / 1000} s`
        : messageOf(cause) || errorCode(cause);
      throw new StadionError("Unavailable", `the store ${this.shownAs} cannot be used${this.through} (${why})`, {
        cause,
      });
    } finally {
      clearTimeout(timer);
    }
  }
}
