// A game on the official SDK that a test steers over UDP. Every answer is the game's present condition, as JSON.
import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import AgonesSDK from "@google-cloud/agones-sdk";

const sdk = new AgonesSDK();
const condition = { pid: process.pid, keeper: process.ppid, state: undefined, helper: undefined, annotations: {} };
let pings;

const orders = {
  crash: () => setTimeout(() => process.exit(3), 100),
  finish: () => sdk.shutdown(),
  load: () => sdk.setAnnotation("loaded", "yes"),
  "eat memory": () => setTimeout(() => (globalThis.hoard ??= Buffer.alloc(256 * 2 ** 20, 1)), 100),
  "stop pinging": () => clearInterval(pings),
  "start a helper": () => (condition.helper ??= spawn("sleep", ["600"], { stdio: "ignore" }).pid),
};

const socket = createSocket("udp4", (datagram, { port, address }) => {
  orders[datagram.toString()]?.();
  socket.send(JSON.stringify(condition), port, address);
});
await new Promise((resolve) => socket.bind(Number(process.env.PORT), "127.0.0.1", resolve));

if (process.argv.includes("--exit-politely")) process.on("SIGTERM", () => process.exit(0));
if (!process.argv.includes("--hang")) {
  await sdk.connect();
  sdk.watchGameServer(
    ({ status, objectMeta }) =>
      Object.assign(condition, { state: status.state, annotations: Object.fromEntries(objectMeta.annotationsMap) }),
    console.error,
  );
  pings = setInterval(() => sdk.health(console.error), 200);
  await sdk.ready();
}
