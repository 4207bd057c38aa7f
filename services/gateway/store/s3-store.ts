import type { Readable } from "node:stream";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { outboundAgents, throughProxy } from "../../lib/outbound/index.js";
import { errorCode } from "../../lib/system/index.js";
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  getSignedUrl,
  HeadObjectCommand,
  ListObjectsV2Command,
  NoSuchKey,
  NotFound,
  PutObjectCommand,
  S3Client,
  UploadPartCommand,
} from "./aws-sdk.js";
import { inParts } from "./parts.js";
import { ADDRESS_SECONDS, type Store, type StoredObject, type StoreSettings } from "./store.js";

/** For the start of an answer, retries included. A reader then turns to the host. */
const ANSWER_WAIT_MS = 5000;
const IDLE_MS_MAX = 90_000;
/** S3 takes 10,000 parts, so this is enough for the largest build. */
const PART_BYTES = 8 * 2 ** 20;
const PARTS_AT_ONCE = 3;
const PART_WAIT_MS = 110_000;

type BucketSettings = Exclude<StoreSettings, { folder: string }>;

/** An answer without S3's XML, as to a HEAD or from a proxy, leaves the SDK with only a status. */
function reasonOf(error: unknown): string | undefined {
  const [message, status] = [messageOf(error), (error as Partial<NotFound>).$metadata?.httpStatusCode];
  return status && /^(UnknownError|)$|Deserialization error/.test(message)
    ? `it answered ${status}`
    : message || errorCode(error);
}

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
      // Many proxies never answer "Expect: 100-continue".
      expectContinueHeader: false,
      requestHandler: { socketTimeout: IDLE_MS_MAX, ...outboundAgents() },
    });
  }

  uploadAddress(key: string, bytes: number): Promise<string> {
    const put = new PutObjectCommand({ ...this.place(key), ContentLength: bytes });
    return this.call(() => getSignedUrl(this.client, put, { expiresIn: ADDRESS_SECONDS }));
  }

  downloadAddress(key: string): Promise<string> {
    const get = new GetObjectCommand(this.place(key));
    return this.call(() => getSignedUrl(this.client, get, { expiresIn: ADDRESS_SECONDS }));
  }

  async write(key: string, _bytes: number, content: AsyncIterable<Buffer>): Promise<void> {
    const { client } = this;
    const create = new CreateMultipartUploadCommand(this.place(key));
    const { UploadId } = await this.call((abortSignal) => client.send(create, { abortSignal }));
    const upload = { ...this.place(key), UploadId };
    const parts: Promise<{ PartNumber: number; ETag?: string }>[] = [];
    const send = async (PartNumber: number, Body: Buffer): (typeof parts)[number] => {
      const part = new UploadPartCommand({ ...upload, PartNumber, Body });
      const { ETag } = await this.call((abortSignal) => client.send(part, { abortSignal }), PART_WAIT_MS);
      return { PartNumber, ETag };
    };
    try {
      for await (const body of inParts(content, PART_BYTES)) {
        const part = send(parts.length + 1, body);
        // It is awaited later, and may fail before that.
        part.catch(() => {});
        parts.push(part);
        await parts.at(-PARTS_AT_ONCE);
      }
      const join = new CompleteMultipartUploadCommand({
        ...upload,
        MultipartUpload: { Parts: await Promise.all(parts) },
      });
      await this.call((abortSignal) => client.send(join, { abortSignal }), PART_WAIT_MS);
    } catch (error) {
      // A part that arrived after the abort would be kept.
      await Promise.allSettled(parts);
      const abort = new AbortMultipartUploadCommand(upload);
      await this.call((abortSignal) => client.send(abort, { abortSignal })).catch(() => {});
      throw error;
    }
  }

  sizeOf(key: string): Promise<number | undefined> {
    return this.call(async (abortSignal) => {
      try {
        return (await this.client.send(new HeadObjectCommand(this.place(key)), { abortSignal })).ContentLength;
      } catch (error) {
        if (error instanceof NotFound) return undefined;
        throw error;
      }
    });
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

  private async call<Result>(send: (signal: AbortSignal) => Promise<Result>, waitMs = ANSWER_WAIT_MS): Promise<Result> {
    // Not AbortSignal.timeout, which would also cut off a body that is being read.
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), waitMs);
    try {
      return await send(late.signal);
    } catch (cause) {
      const why = late.signal.aborted ? `no answer in ${waitMs / 1000} s` : reasonOf(cause);
      throw new StadionError("Unavailable", `the store ${this.shownAs} cannot be used${this.through} (${why})`, {
        cause,
      });
    } finally {
      clearTimeout(timer);
    }
  }
}
