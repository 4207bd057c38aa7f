// A game server in miniature, on the official Agones SDK. It answers one command for each UDP datagram.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import AgonesSDK from "@google-cloud/agones-sdk";

const port = Number(process.env.PORT ?? 7654);
const healthEveryMs = Number(process.env.HEALTH_EVERY_MS ?? 1000);

const map = process.env.EXAMPLE_MAP ?? "harbour";
if (!["harbour", "desert"].includes(map)) {
  console.error(`there is no map "${map}"`);
  process.exit(1);
}

const sdk = new AgonesSDK();
await sdk.connect();

// Without an error callback, the SDK throws when a stream breaks, and the match would end with it.
let streamErrors = 0;
const pings = setInterval(() => sdk.health(() => streamErrors++), healthEveryMs);

// The watch is how a game hears that it has been allocated, and with which labels.
let watched;
sdk.watchGameServer(
  (gameServer) => {
    if (gameServer.status.state !== watched?.status.state) console.log(`state: ${gameServer.status.state}`);
    watched = gameServer;
  },
  () => streamErrors++,
);

/** Gives seats back, and ends a match that is empty. */
async function leave(players) {
  await sdk.beta.decrementCounter("seats", players);
  // A matchmaker may be giving a seat away just now. Taking every seat works only if it has not, and then it cannot.
  const allSeats = await sdk.beta.getCounterCapacity("seats");
  await sdk.beta.incrementCounter("seats", allSeats).then(
    () => sdk.shutdown(),
    () => console.log("the match goes on"),
  );
}

/** A command that returns no text is answered with "ACK: " and the command. */
const commands = new Map(
  Object.entries({
    STATUS: () =>
      JSON.stringify({
        name: watched?.objectMeta.name,
        state: watched?.status.state,
        labels: Object.fromEntries(watched?.objectMeta.labelsMap ?? []),
        map,
        pid: process.pid,
        streamErrors,
      }),
    READY: () => sdk.ready(),
    ALLOCATE: () => sdk.allocate(),
    RESERVE: (seconds = 0) => sdk.reserve(Number(seconds)),
    LABEL: (key, value = "") => sdk.setLabel(key, value),
    ANNOTATION: (key, value = "") => sdk.setAnnotation(key, value),
    COUNT: (name, amount = 1) => sdk.beta.incrementCounter(name, Number(amount)),
    LEAVE: (players = 1) => leave(Number(players)),
    // Shutdown only asks. The process lives until it gets SIGTERM.
    EXIT: () => sdk.shutdown(),
    UNHEALTHY: () => clearInterval(pings),
    CRASH: (code = 1) => process.exit(Number(code)),
  }),
);

async function answer(line) {
  const [word, ...args] = line.split(" ");
  try {
    const result = await commands.get(word)?.(...args);
    return typeof result === "string" ? result : `ACK: ${line}`;
  } catch (error) {
    return `ERROR: ${error.details ?? error.message}`;
  }
}

const socket = createSocket("udp4");
socket.on("message", async (datagram, player) => {
  const line = datagram.toString().trim();
  console.log(`${player.address}:${player.port} sent ${JSON.stringify(line.slice(0, 200))}`);
  socket.send(`${await answer(line)}\n`, player.port, player.address, () => {});
});
socket.bind(port);
await once(socket, "listening");
console.log(`listening on UDP port ${port}`);

process.on("SIGTERM", () => {
  console.log("stopping");
  process.exit(0);
});

await sdk.ready();
