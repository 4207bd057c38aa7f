import type { GatewayContext, GatewayModule } from "../context.js";
import { createAllocator, type Allocator } from "./allocator.js";
import { grpcTransport } from "./clusters/grpc-transport.js";
import { withClusters } from "./clusters/index.js";
import { listenForGrpc } from "./grpc-port.js";
import { serveNats } from "./nats-listener.js";
import { createAllocation } from "./resource-route.js";
import { REST_PATH, serveRest } from "./rest-route.js";
import { wireCalls } from "./wire-call.js";

const allocators = new WeakMap<GatewayContext, Allocator>();

export function allocatorLoad(context: GatewayContext): Allocator["load"] | undefined {
  return allocators.get(context)?.load;
}

/** Serves allocation over NATS, REST, gRPC and the GameServerAllocation resource, all through one allocator. */
export async function startAllocator(context: GatewayContext): Promise<GatewayModule> {
  const allocator = withClusters(context, createAllocator(context), grpcTransport(context.dev));
  allocators.set(context, allocator);
  const serve = wireCalls(context, allocator);
  const grpcPort = await listenForGrpc(context, serve).catch(async (error: unknown) => {
    await allocator.stop();
    throw error;
  });
  const natsListener = serveNats(context, allocator);
  return {
    grpcPort: grpcPort.port,
    routes: [
      {
        listeners: ["http", "api"],
        path: REST_PATH,
        handle: (request, response) => serveRest(serve, request, response),
      },
    ],
    createAllocation: (create) => createAllocation(allocator, create),
    async stop() {
      await Promise.all([grpcPort.close(), natsListener.stop().then(() => allocator.stop())]);
    },
  };
}
