/** Answers Quake 3's query on a range of ports, for games that only sleep: a thousand real ones would not fit. */
import { createSocket } from "node:dgram";
import { once } from "node:events";

const STATUS = Buffer.from(
  `\xff\xff\xff\xffstatusResponse\n\\sv_maxclients\\8${"\\setting\\value".repeat(50)}\n`,
  "latin1",
);
const [first, last] = process.argv.slice(2).map(Number) as [number, number];

for (let port = first; port <= last; port++) {
  const socket = createSocket("udp4", (_data, from) => socket.send(STATUS, from.port, from.address));
  await once(socket.bind(port, "127.0.0.1"), "listening");
}
process.on("disconnect", () => process.exit());
process.send!("listening");
