/**
 * gRPC's framing, on Node's HTTP/2 server. grpc-js takes over whole connections, and Agones' clients expect gRPC
 * and REST on one port, told apart request by request.
 */
import type { IncomingMessage, ServerResponse } from "node:http";
import { gunzipSync } from "node:zlib";
import { status as Code, type MethodDefinition } from "@grpc/grpc-js";
import { ALLOCATION_BODY_BYTES_MAX } from "../../../protocol/allocation-body.js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import type { GatewayContext } from "../context.js";
import type { Bodies } from "../http/bodies.js";
import { GIVE_BACK_METHOD, readGiveBacks } from "./clusters/forwarded.js";
import { acceptGiveBacks } from "./clusters/give-back.js";
import { ALLOCATION_SERVICE, allocatorMethods } from "./methods.js";
import { selectorFieldCheck } from "./unknown-fields.js";
import { admitCaller, wireFailureOf, type ServeWireCall, type WireFailure } from "./wire-call.js";

type Method = MethodDefinition<object, object>;
type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

const PREFIX_BYTES = 5;
const STATUS_MESSAGE_LENGTH_MAX = 1500;
const HEALTH_BODY_BYTES_MAX = 1024;
const HEALTH_POLL_MS = 1000;
const MS_OF_UNIT: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };
const HEADERS = { "content-type": "application/grpc", "grpc-accept-encoding": "identity,gzip" };

export function isGrpc({ httpVersionMajor, headers }: IncomingMessage): boolean {
  return httpVersionMajor === 2 && /^application\/grpc($|[+;])/.test(headers["content-type"] ?? "");
}

function decodeMessage(bodies: Bodies, request: IncomingMessage, method: Method, frame: Buffer): object {
  try {
    const bytes = frame.subarray(PREFIX_BYTES);
    if (frame.length < PREFIX_BYTES || frame.readUInt32BE(1) !== bytes.length) throw new Error("it is not one message");
    if (frame[0] === 0) return method.requestDeserialize(bytes);
    if (request.headers["grpc-encoding"] !== "gzip") throw new Error("compress it with gzip, or not at all");
    const inflated = gunzipSync(bytes, { maxOutputLength: ALLOCATION_BODY_BYTES_MAX });
    bodies.inflated(request, frame.length + inflated.length);
    return method.requestDeserialize(inflated);
  } catch (error) {
    if (error instanceof StadionError) throw error;
    throw new StadionError("Invalid", `the request cannot be decoded: ${messageOf(error)}`);
  }
}

/** Whether a health request names a service that is here. It needs no credential, so nothing of it is kept. */
async function asksForKnownService(bodies: Bodies, request: IncomingMessage, method: Method): Promise<boolean> {
  const frame = await bodies.read(request, HEALTH_BODY_BYTES_MAX);
  const { service = "" }: { service?: string } = decodeMessage(bodies, request, method, frame);
  bodies.release(request);
  // Agones answers for the health service's own name, so probes written for it ask for that.
  return ["", ALLOCATION_SERVICE, "grpc.health.v1.Health"].includes(service);
}

function writeMessage(response: ServerResponse, method: Method, message: object): void {
  const bytes = method.responseSerialize(message);
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(bytes.length, 1);
  if (!response.headersSent) response.writeHead(200, HEADERS);
  response.write(Buffer.concat([prefix, bytes]));
}

function finish(response: ServerResponse, { code, message }: WireFailure = { code: Code.OK, message: "" }): void {
  // Clients refuse a reply whose headers pass 8 KiB.
  const escaped = Array.from(Buffer.from(message).subarray(0, STATUS_MESSAGE_LENGTH_MAX), (byte) =>
    byte > 0x20 && byte < 0x7f && byte !== 0x25 ? String.fromCharCode(byte) : `%${byte.toString(16).padStart(2, "0")}`,
  );
  if (!response.headersSent) response.writeHead(200, HEADERS);
  response.addTrailers({ "grpc-status": code, ...(message && { "grpc-message": escaped.join("") }) });
  response.end();
}

function deadlineOf({ headers }: IncomingMessage): number | undefined {
  const [, amount, unit = ""] = /^(\d{1,8})([HMSmun])$/.exec(String(headers["grpc-timeout"])) ?? [];
  return amount === undefined ? undefined : Date.now() + Math.floor(Number(amount) * (MS_OF_UNIT[unit] ?? 0));
}

export function grpcHandler(context: GatewayContext, serve: ServeWireCall): Handler {
  const { Allocate, Check, Watch } = allocatorMethods();
  const checkSelectors = selectorFieldCheck();
  const checkedAllocate: Method = {
    ...Allocate,
    requestDeserialize(bytes) {
      checkSelectors(bytes);
      return Allocate.requestDeserialize(bytes);
    },
  };

  function healthOf(isKnown: boolean): string {
    if (!isKnown) return "SERVICE_UNKNOWN";
    const isServing = !context.stopping.aborted && context.model.isConnected() && context.model.isReady();
    return isServing ? "SERVING" : "NOT_SERVING";
  }

  const handlers: Record<string, Handler> = {
    async [Allocate.path](request, response) {
      const deadline = deadlineOf(request);
      const decode = (frame: Buffer): object => decodeMessage(context.bodies, request, checkedAllocate, frame);
      const outcome = await serve({ request, response, form: "protobuf", decode, deadline });
      if (!("granted" in outcome)) return finish(response, outcome);
      writeMessage(response, Allocate, outcome.granted);
      finish(response);
    },

    async [GIVE_BACK_METHOD.path](request, response) {
      const admitted = await admitCaller(context, request, response);
      if ("code" in admitted) return finish(response, admitted);
      const { namespace, debts } = readGiveBacks(
        decodeMessage(context.bodies, request, GIVE_BACK_METHOD, admitted.body),
      );
      admitted.authorize(namespace);
      writeMessage(response, GIVE_BACK_METHOD, { outcomes: await acceptGiveBacks(context, namespace, debts) });
      finish(response);
    },

    async [Check.path](request, response) {
      const status = healthOf(await asksForKnownService(context.bodies, request, Check));
      if (status === "SERVICE_UNKNOWN") return finish(response, { code: Code.NOT_FOUND, message: "unknown service" });
      writeMessage(response, Check, { status });
      finish(response);
    },

    async [Watch.path](request, response) {
      let isOpen = true;
      response.on("close", () => (isOpen = false));
      const isKnown = await asksForKnownService(context.bodies, request, Watch);
      for (let last = ""; isOpen; await new Promise((resolve) => setTimeout(resolve, HEALTH_POLL_MS).unref())) {
        const status = healthOf(isKnown);
        if (status !== last) writeMessage(response, Watch, { status: (last = status) });
        if (context.stopping.aborted) return finish(response);
      }
    },
  };

  return async (request, response) => {
    const handle = request.url?.startsWith("/") ? handlers[request.url] : undefined;
    try {
      if (handle) await handle(request, response);
      else finish(response, { code: Code.UNIMPLEMENTED, message: `there is no such method: call ${Allocate.path}` });
    } catch (error) {
      finish(response, wireFailureOf(error, context));
    }
  };
}
