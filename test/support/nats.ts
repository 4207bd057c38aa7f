import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import type { ConnectionOptions, NatsConnection } from "nats";
import { connectNats } from "../../services/lib/bus/index.js";
import {
  findNatsServer,
  formatConfiguration,
  NATS_VERSION_MIN,
  nodeConfiguration,
  startNatsServer,
} from "../../services/lib/nats-server/index.js";
import { freePort, LOOPBACK } from "../../services/lib/system/index.js";
import { hasContainerEngine } from "./container-engine.js";

interface Server {
  address: string;
  /** Kills it, and starts it again on the same port and data. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

export interface TestNats extends Server {
  /** A connection that may do anything. `stop` closes it. */
  connect(options?: ConnectionOptions): Promise<NatsConnection>;
}

async function startInContainer(port: number): Promise<Server> {
  const { GenericContainer, Wait } = await import("testcontainers");
  const container = await new GenericContainer(`nats:${NATS_VERSION_MIN}`)
    .withCommand(["--jetstream", "--store_dir", "/data"])
    .withExposedPorts({ container: 4222, host: port })
    .withWaitStrategy(Wait.forLogMessage("Server is ready"))
    .start();
  return {
    address: `${LOOPBACK}:${port}`,
    restart: () => container.restart({ timeout: 0 }),
    stop: async () => void (await container.stop()),
  };
}

export async function startLocally(port: number): Promise<Server & { folder: string }> {
  const { file } = await findNatsServer(console.error);
  const folder = mkdtempSync(path.join(tmpdir(), "stadion-nats-"));
  const [address, configuration] = [`${LOOPBACK}:${port}`, path.join(folder, "nats.conf")];
  writeFileSync(
    configuration,
    formatConfiguration(nodeConfiguration({ name: "test", listen: address, storeDir: folder })),
  );
  const start = () => startNatsServer(file, configuration, path.join(folder, "nats.log"));
  let running = start();
  const kill = () => running.child.kill("SIGKILL");
  const end = async () => void (kill() && (await once(running.child, "exit")));
  process.once("exit", kill);
  await running.ready;
  return {
    address,
    folder,
    async restart() {
      await end();
      running = start();
      await running.ready;
    },
    async stop() {
      process.off("exit", kill);
      await end();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A real NATS with JetStream and no accounts: in a container where an engine runs, else the local program. */
export async function startNats(): Promise<TestNats> {
  const port = await freePort();
  const server = (await hasContainerEngine()) ? await startInContainer(port) : await startLocally(port);
  const connections: NatsConnection[] = [];
  return {
    ...server,
    async connect(options) {
      const connection = await connectNats({ servers: server.address, ...options });
      connections.push(connection);
      return connection;
    },
    async stop() {
      await Promise.all(connections.map((connection) => connection.close()));
      await server.stop();
    },
  };
}

/** Whether NATS forbids the connection to publish, or to subscribe, to the subject. */
export async function isDenied(
  nats: NatsConnection,
  operation: "publish" | "subscribe",
  subject: string,
): Promise<boolean> {
  let denied = false;
  void (async () => {
    for await (const { permissionContext } of nats.status()) denied ||= permissionContext?.subject === subject;
  })();
  if (operation === "publish") nats.publish(subject);
  else nats.subscribe(subject, { callback() {} }).unsubscribe();
  // NATS sends its refusal before it answers the ping that follows.
  await nats.flush();
  await new Promise(setImmediate);
  return denied;
}
