// Fails unless the example game at ADDRESS PORT answers within ten seconds.
import { createSocket } from "node:dgram";
import { once } from "node:events";

const [address, port] = process.argv.slice(2);
const socket = createSocket("udp4");
const ask = () => socket.send("STATUS", Number(port), address);
ask();
const asking = setInterval(ask, 500);
const [answer] = await once(socket, "message", { signal: AbortSignal.timeout(10_000) });
console.log(`the preview plays the map ${JSON.parse(answer).map}`);
clearInterval(asking);
socket.close();
