import type { Server as HttpServer } from "node:http";
import type { Duplex } from "node:stream";
import { ServerCredentials, type ConnectionInjector } from "@grpc/grpc-js";
import type { DescriptorBudget } from "../descriptors.js";
import { createGrpcSdk } from "./grpc.js";
import { createHttpSdk } from "./http.js";
import type { SdkSession } from "./session.js";

/** Takes one game's connections to the SDK, from whatever listener or relay its launcher has. */
export class SdkServer {
  private readonly connections = new Set<Duplex>();
  private grpc?: ConnectionInjector;
  private http?: HttpServer;
  private isClosed = false;

  constructor(
    private readonly session: SdkSession,
    private readonly descriptors: DescriptorBudget,
  ) {
    descriptors.add(this.connections);
  }

  readonly acceptGrpc = (connection: Duplex): void => {
    if (!this.admit(connection)) return;
    this.grpc ??= createGrpcSdk(this.session).createConnectionInjector(ServerCredentials.createInsecure());
    this.grpc.injectConnection(connection);
  };

  readonly acceptHttp = (connection: Duplex): void => {
    if (!this.admit(connection)) return;
    this.http ??= createHttpSdk(this.session);
    this.http.emit("connection", connection);
  };

  close(): void {
    this.isClosed = true;
    this.descriptors.delete(this.connections);
    this.session.close();
    this.grpc?.destroy();
    for (const connection of this.connections) connection.destroy();
  }

  private admit(connection: Duplex): boolean {
    const refusal = this.descriptors.refuseConnection(this.connections.size);
    if (refusal) this.session.game.reachedLimit(refusal);
    if (this.isClosed || refusal) {
      connection.destroy();
      return false;
    }
    this.connections.add(connection);
    connection.on("error", () => connection.destroy()).on("close", () => this.connections.delete(connection));
    return true;
  }
}
