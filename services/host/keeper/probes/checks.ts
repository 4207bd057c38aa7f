/** The ways to ask a program whether it is well. Each works over a connection that a runtime gives it. */
import { once } from "node:events";
import { request, type IncomingMessage } from "node:http";
import { connect as connectHttp2 } from "node:http2";
import type { Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import type { HttpGet } from "../../../../protocol/resources/pod-probes.js";
import { errorCode } from "../../../lib/system/index.js";
import type { Exit } from "../launcher.js";
import { describeExit } from "../pod/exits.js";
import type { Attempt, Check } from "./probing.js";

/** The socket is destroyed when the signal is aborted. */
export type Dial = (signal: AbortSignal) => Promise<Socket>;

/** An uncompressed HealthCheckResponse whose status is SERVING. */
const GRPC_SERVING = Buffer.from([0, 0, 0, 0, 2, 8, 1]);
const GRPC_CHUNKS_MAX = 8;

const broken = (error: unknown): Error => new Error(`its connection broke (${errorCode(error) ?? "no answer"})`);

export function tcpCheck(dial: Dial): Check {
  return async ({ signal, begin }) => {
    begin();
    (await dial(signal)).destroy();
  };
}

export function execCheck(run: (attempt: Attempt) => Promise<Exit>): Check {
  return async (attempt) => {
    const exit = await run(attempt);
    if (exit.code !== 0) throw new Error(`its command ${describeExit(exit)}`);
  };
}

/** Resolves to the status of the answer. As in Kubernetes, a certificate is not checked. No redirect is followed. */
export async function httpGet(dial: Dial, target: HttpGet, signal: AbortSignal): Promise<number> {
  const { path = "/", scheme, httpHeaders = [] } = target;
  const plain = await dial(signal);
  const headers: Record<string, string> = { host: "localhost", "user-agent": "kube-probe/stadion", accept: "*/*" };
  for (const { name = "", value = "" } of httpHeaders) headers[name.toLowerCase()] = value;
  try {
    const socket = scheme === "HTTPS" ? connectTls({ socket: plain, rejectUnauthorized: false }) : plain;
    const encoded = path.replace(/^\/?/, "/").replace(/[^\x21-\x7e]+/g, encodeURIComponent);
    const asking = request({ path: encoded, headers, signal, createConnection: () => socket });
    const [response] = (await once(asking.on("error", () => {}).end(), "response", { signal })) as [IncomingMessage];
    // Read to its end, so that the game sees no reset, but judged by its status alone.
    await once(response.resume(), "end", { signal }).catch(() => {});
    return response.statusCode ?? 0;
  } catch (error) {
    throw broken(error);
  } finally {
    plain.destroy();
  }
}

export function httpCheck(dial: Dial, target: HttpGet): Check {
  return async ({ signal, begin }) => {
    begin();
    const status = await httpGet(dial, target, signal);
    if (status < 200 || status >= 400) throw new Error(`the answer had the HTTP status ${status}`);
  };
}

/** grpc-js cannot call over a connection that it is given, so this one call is spelled out. */
export function grpcCheck(dial: Dial, service = ""): Check {
  const name = Buffer.from(service);
  const message = Buffer.concat([Buffer.from([0, 0, 0, 0, name.length + 2, 0x0a, name.length]), name]);
  const headers = { ":method": "POST", ":path": "/grpc.health.v1.Health/Check", "content-type": "application/grpc" };
  return async ({ signal, begin }) => {
    begin();
    const socket = await dial(signal);
    const session = connectHttp2("http://localhost", { createConnection: () => socket }).on("error", () => {});
    const call = session.request({ ...headers, te: "trailers" }, { signal }).end(message);
    const answer = await buffer(call.take(GRPC_CHUNKS_MAX))
      .catch((error: unknown) => Promise.reject(broken(error)))
      .finally(() => session.destroy());
    if (!answer.equals(GRPC_SERVING)) throw new Error("its gRPC health service did not answer SERVING");
  };
}
