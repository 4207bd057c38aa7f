import path from "node:path";
import {
  Server,
  ServerInterceptingCall,
  type ServerInterceptor,
  type status,
  type handleClientStreamingCall,
  type handleServerStreamingCall,
  type handleUnaryCall,
  type ServiceDefinition,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { mapValues } from "../../../../protocol/resources/json.js";
import { packageRoot } from "../../../lib/system/index.js";
import { ALPHA_CALLS, BETA_CALLS, STABLE_CALLS, type Fields, type UnaryCall } from "./calls.js";
import { sdkErrorOf } from "./errors.js";
import { PENDING_BYTES_MAX, type SdkSession } from "./session.js";

// Read at once: an upgrade replaces the files under a keeper that still has games.
const definitions = loadSync(["sdk.proto", "alpha.proto", "beta.proto"], {
  includeDirs: [path.join(packageRoot, "protocol", "proto")],
  keepCase: true,
  longs: String,
  defaults: true,
});

function statusOf(error: unknown): { code: status; details: string } {
  const { code, message } = sdkErrorOf(error);
  return { code, details: message };
}

/** Counts each call from its first byte, since one whose request is unfinished takes memory too. */
function countCalls({ limits }: SdkSession): ServerInterceptor {
  return (_method, call) =>
    new ServerInterceptingCall(call, {
      start(next) {
        try {
          next({ onCancel: limits.enter("calls") });
        } catch (error) {
          call.sendStatus(statusOf(error));
        }
      },
    });
}

function unaryHandlers(session: SdkSession, calls: Record<string, UnaryCall>): UntypedServiceImplementation {
  return mapValues(calls, (call): handleUnaryCall<Fields, object> => {
    return ({ request }, respond) => {
      session.limits
        .run(() => call(session, request))
        .then(
          (reply) => respond(null, reply),
          (error: unknown) => respond(statusOf(error)),
        );
    };
  });
}

export function createGrpcSdk(session: SdkSession): Server {
  const Health: handleClientStreamingCall<Fields, object> = (stream, respond) => {
    stream.on("data", () => session.game.ping());
    stream.on("end", () => respond(null, {}));
  };
  const WatchGameServer: handleServerStreamingCall<Fields, object> = (stream) => {
    try {
      const unwatch = session.watch((gameServer, sent) => stream.write(gameServer, sent));
      stream.on("cancelled", unwatch).on("close", unwatch).on("error", unwatch);
    } catch (error) {
      stream.emit("error", statusOf(error));
    }
  };
  const server = new Server({
    "grpc.enable_channelz": 0,
    "grpc.max_receive_message_length": PENDING_BYTES_MAX,
    interceptors: [countCalls(session)],
  });
  const add = (name: string, handlers: UntypedServiceImplementation): void =>
    server.addService(definitions[name] as ServiceDefinition, handlers);
  add("agones.dev.sdk.SDK", { ...unaryHandlers(session, STABLE_CALLS), Health, WatchGameServer });
  add("agones.dev.sdk.alpha.SDK", unaryHandlers(session, ALPHA_CALLS));
  add("agones.dev.sdk.beta.SDK", unaryHandlers(session, BETA_CALLS));
  return server;
}
