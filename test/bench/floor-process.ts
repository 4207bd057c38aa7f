/** The floors: what NATS and Node cost with no logic at all. Each runs as a process of its own, as the product does. */
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { StorageType, type Msg } from "nats";
import { decode, encode } from "../../protocol/codec.js";
import { subjects } from "../../protocol/subjects.js";
import { connectNats } from "../../services/lib/bus/index.js";

const COMMIT = subjects.allocateFromFleet("default", "commit");
const RECORD_BYTES = 300;
const BATCH_REQUESTS_MAX = 2000;
const REPLY = encode({
  state: "Allocated",
  gameServerName: "bench-5f7c9-x2k4q",
  ports: [{ name: "default", port: 7654 }],
  address: "127.0.0.1",
  addresses: ["ExternalIP", "Hostname", "PodIP"].map((type) => ({ type, address: "127.0.0.1" })),
  nodeName: "host-1",
  source: "local",
  metadata: {
    labels: { "agones.dev/fleet": "bench", "agones.dev/gameserverset": "bench-5f7c9", "stadion.dev/role": "active" },
    annotations: { "agones.dev/last-allocated": "2030-01-31T18:00:00.000000001Z" },
  },
});

const [role, servers] = process.argv.slice(2);
const nats = await connectNats({ servers });

/** Appends a record for each waiting request as one fenced, synced message, one in flight, and then answers them. */
async function respond(): Promise<string> {
  const { streams } = await nats.jetstreamManager();
  await streams.add({ name: "FLOOR", subjects: ["journal"], storage: StorageType.File });
  const stream = nats.jetstream();
  const records = new Uint8Array(RECORD_BYTES * BATCH_REQUESTS_MAX).fill(1);
  const waiting: Msg[] = [];
  let [lastSubjectSequence, isAppending] = [0, false];

  async function appendAll(): Promise<void> {
    while (waiting.length > 0) {
      const batch = waiting.splice(0, BATCH_REQUESTS_MAX);
      const bytes = records.subarray(0, RECORD_BYTES * batch.length);
      lastSubjectSequence = (await stream.publish("journal", bytes, { expect: { lastSubjectSequence } })).seq;
      for (const request of batch) request.respond(REPLY);
    }
    isAppending = false;
  }

  nats.subscribe(subjects.allocateFromFleet("default", "bare"), {
    callback: (_error, request) => void request.respond(REPLY),
  });
  nats.subscribe(COMMIT, {
    callback(_error, request) {
      waiting.push(request);
      if (!isAppending) setImmediate(appendAll);
      isAppending = true;
    },
  });
  await nats.flush();
  return "ready";
}

function serveHttp(): Promise<string> {
  const server = createServer((request, response) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", async () => {
      const body = encode(JSON.parse(Buffer.concat(chunks).toString()));
      const reply = JSON.stringify(decode((await nats.request(COMMIT, body, { timeout: 60_000 })).data));
      response.writeHead(200, { "Content-Type": "application/json", "Content-Length": reply.length }).end(reply);
    });
  });
  server.keepAliveTimeout = 0;
  return new Promise((resolve) =>
    server.listen(0, "127.0.0.1", () => resolve(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)),
  );
}

process.send!(await (role === "gateway" ? serveHttp() : respond()));
process.on("disconnect", () => process.exit());
