import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import path from "node:path";
import { isFailure, messageOf, StadionError, type Failure } from "../../../../protocol/errors.js";
import { PARCEL_INDEX, type AddressReply, type SpoolRequest } from "../../../../protocol/messages/host-files.js";
import { outboundRequest, ProxyError, throughProxy } from "../../../lib/outbound/index.js";
import { errorCode } from "../../../lib/system/index.js";
import type { Packed } from "./pack.js";

const IDLE_MS_MAX = 20_000;

export type AskGateway = <Reply>(request: SpoolRequest) => Promise<Reply | Failure>;

/** No gateway gave one. */
export class NoAddress extends StadionError {}

/** No message quotes the address, which is a credential for as long as it lasts. */
function put(url: URL, file: string, bytes: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const through = throughProxy(url);
    const fail = (why: string): void => reject(new StadionError("Unavailable", why));
    const settings = { method: "PUT", headers: { "content-length": bytes }, timeout: IDLE_MS_MAX, signal };
    const request = outboundRequest(url, settings).on("response", (response: IncomingMessage) => {
      let body = "";
      response.on("data", (chunk: Buffer) => (body = (body + chunk.toString()).slice(0, 1024)));
      response.on("close", () => {
        if (response.statusCode === 200) return resolve();
        const code = /<Code>(\w+)</.exec(body)?.[1] ?? response.statusMessage;
        fail(`the store refused an upload${through} (${response.statusCode} ${code})`);
        request.destroy();
      });
    });
    request.on("timeout", () => request.destroy(new Error(`no answer in ${IDLE_MS_MAX / 1000} s`)));
    request.on("error", (error) => {
      const why = error instanceof ProxyError ? error.message : (errorCode(error) ?? messageOf(error));
      fail(`the store cannot be reached${through} (${why})`);
    });
    const content = createReadStream(file);
    request.on("close", () => content.destroy());
    content.on("error", (error) => request.destroy(error)).pipe(request);
  });
}

/** False if the cluster has no store. The index goes last, so a reader finds all that it names. */
export async function upload({ folder, parcel }: Packed, ask: AskGateway, signal: AbortSignal): Promise<boolean> {
  const { server, match, logs, files } = parcel;
  const objects = [...logs.filter(({ bytes }) => bytes > 0), ...files].map(({ object }) => object);
  for (const object of [...objects, PARCEL_INDEX]) {
    const file = path.join(folder, object);
    const { size: bytes } = await stat(file);
    const reply = await ask<AddressReply>({ type: "address", server, match, object, bytes });
    if (isFailure(reply)) throw new NoAddress(reply.error.code, reply.error.message);
    if (!reply.url) return false;
    await put(new URL(reply.url), file, bytes, signal);
  }
  return true;
}
