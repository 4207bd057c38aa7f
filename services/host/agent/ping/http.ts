/** Not on `node:http`, whose own answers, such as 400 and 408, can be larger than what was sent to it. */
import { createServer, type Server, type Socket } from "node:net";
import { RateLimit } from "./limits.js";

const REQUEST_BYTES_MAX = 8192;
export const CONNECTIONS_MAX = 512;
const CONNECTION_MS_MAX = 10_000;
const BLANK_LINE = /\r?\n\r?\n/;
const REQUEST_LINE = /^([A-Z]+) \S+ HTTP\/1\.([01])\r?\n/;

/** The longest that fits is sent. The first lets a game in a browser read it, and the last ends by closing. */
const HEADS = [
  "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nCache-Control: no-store\r\nAccess-Control-Allow-Origin: *\r\n\r\n",
  "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n",
  "HTTP/1.0 200\r\n\r\n",
];

function answerTo(request: string): { text: string; isLast: boolean } | undefined {
  const [, method, minor] = REQUEST_LINE.exec(request) ?? [];
  const body = method === "HEAD" ? "" : "ok";
  const head = HEADS.find(({ length }) => length + body.length <= request.length);
  if (!method || !head) return undefined;
  // A request's body is never read, so nothing can follow one.
  const endsConnection = /^(connection: *close|content-length:|transfer-encoding:)/im.test(request);
  return { text: head + body, isLast: endsConnection || minor === "0" || head === HEADS.at(-1) };
}

function serve(socket: Socket, admits: () => boolean): void {
  let received = "";
  socket.setEncoding("latin1").on("data", (chunk: string) => {
    received += chunk;
    for (let blank; !socket.writableEnded && (blank = BLANK_LINE.exec(received));) {
      const length = blank.index + blank[0].length;
      const answer = admits() ? answerTo(received.slice(0, length)) : undefined;
      received = received.slice(length);
      if (!answer) return void socket.destroy();
      if (answer.isLast) socket.end(answer.text);
      else socket.write(answer.text);
    }
    if (received.length > REQUEST_BYTES_MAX) socket.destroy();
  });
}

export function httpPing(): { server: Server; closeConnections(): void } {
  const [connectionRate, requestRate] = [new RateLimit(), new RateLimit()];
  const open = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    const { remoteAddress: address = "" } = socket.on("error", () => {});
    if (!connectionRate.admits(address, performance.now())) return void socket.destroy();
    // The oldest gives way, so that idle connections keep no player out.
    const [oldest] = open;
    if (oldest && open.size >= CONNECTIONS_MAX) open.delete(oldest.destroy());
    open.add(socket);
    const timer = setTimeout(() => socket.destroy(), CONNECTION_MS_MAX);
    socket.once("close", () => {
      clearTimeout(timer);
      open.delete(socket);
    });
    serve(socket, () => requestRate.admits(address, performance.now()));
  });
  return { server, closeConnections: () => open.forEach((socket) => socket.destroy()) };
}
