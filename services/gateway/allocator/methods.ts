import path from "node:path";
import { loadSync, type MethodDefinition, type ServiceDefinition } from "@grpc/proto-loader";
import { packageRoot } from "../../lib/system/index.js";

export type Method = MethodDefinition<object, object>;
type Methods = Record<"Allocate" | "Check" | "Watch", Method>;

export const ALLOCATION_SERVICE = "allocation.AllocationService";

let methods: Methods | undefined;

/** Those of Agones' allocator, and of gRPC's health service. */
export function allocatorMethods(): Methods {
  if (methods) return methods;
  const includeDirs = [path.join(packageRoot, "protocol/proto")];
  const services = loadSync(["allocation.proto", "health.proto"], { includeDirs, longs: String, enums: String });
  const { Allocate } = services[ALLOCATION_SERVICE] as ServiceDefinition & Pick<Methods, "Allocate">;
  const { Check, Watch } = services["grpc.health.v1.Health"] as ServiceDefinition & Omit<Methods, "Allocate">;
  return (methods = { Allocate, Check, Watch });
}
