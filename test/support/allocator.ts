import path from "node:path";
import { credentials, loadPackageDefinition, Metadata, type ChannelCredentials } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { packageRoot } from "../../services/lib/system/index.js";

export const inFleet = (fleet: string) => ({ matchLabels: { "agones.dev/fleet": fleet } });

export async function allocateOverRest(origin: string, body: unknown, headers: Record<string, string> = {}) {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const response = await fetch(`${origin}/gameserverallocation`, { method: "POST", body: text, headers });
  return { status: response.status, body: (await response.json()) as any };
}

/** A grpc-js client of the allocator's port. A call resolves to the reply, or to the error with its `code`. */
export function grpcAllocator(
  address: string,
  channel: ChannelCredentials = credentials.createInsecure(),
  options = {},
) {
  const includeDirs = [path.join(packageRoot, "protocol/proto")];
  const definition = loadSync(["allocation.proto", "health.proto"], { includeDirs, longs: Number, enums: String });
  const { allocation, grpc }: any = loadPackageDefinition(definition);
  // Its own connection, so that each client makes its own handshake.
  const own = { "grpc.use_local_subchannel_pool": 1, "grpc.ssl_target_name_override": "localhost", ...options };
  const allocator = new allocation.AllocationService(address, channel, own);
  const health = new grpc.health.v1.Health(address, channel, own);
  return {
    allocate: (request: object, headers: Record<string, string> = {}, callOptions = {}): Promise<any> =>
      new Promise((resolve) => {
        const settle = (error: unknown, reply: unknown) => resolve(error ?? reply);
        allocator.Allocate(request, Metadata.fromHttp2Headers(headers), callOptions, settle);
      }),
    check: (service = ""): Promise<any> =>
      new Promise((resolve) => health.Check({ service }, (error: unknown, reply: unknown) => resolve(error ?? reply))),
    raw: allocator,
    health,
    close: () => [allocator, health].forEach((each) => each.close()),
  };
}
