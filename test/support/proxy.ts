import { once } from "node:events";
import { createServer, request as forward, type IncomingMessage } from "node:http";
import { connect, type AddressInfo, type Socket } from "node:net";
import { onTestFinished, vi } from "vitest";
import { LOOPBACK } from "../../services/lib/system/index.js";

export const PROXY_PASSWORD = "p@ss/word";

/** The same server under a name that only the proxy resolves, so a call that arrives went through it. */
export const behindProxy = (url: string): string => url.replace(LOOPBACK, "studio.test");

/** Sets these for this process until the test ends, and clears the other proxy variables. */
export function useProxyVariables(variables: Record<string, string>): void {
  for (const name of ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"])
    for (const spelt of [name, name.toLowerCase()]) vi.stubEnv(spelt, variables[spelt]);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** A forward proxy with a password, until the test ends. It takes every name for loopback. */
export async function startProxy() {
  const seen: string[] = [];
  const sockets = new Set<Socket>();
  const admits = ({ method, url, headers }: IncomingMessage): boolean => {
    seen.push(`${method} ${url}`);
    return headers["proxy-authorization"] === `Basic ${btoa(`ci:${PROXY_PASSWORD}`)}`;
  };
  const server = createServer((request, response) => {
    if (!admits(request)) return void response.writeHead(407).end();
    const { port, pathname, search } = new URL(request.url!);
    const { "proxy-authorization": _, ...headers } = request.headers;
    const onward = forward({ host: LOOPBACK, port, path: pathname + search, method: request.method, headers });
    onward.on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode!, answer.headers)));
    request.pipe(onward.on("error", () => response.writeHead(502).end()));
  });
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  server.on("connect", (request, socket: Socket) => {
    if (!admits(request)) return void socket.end("HTTP/1.1 407 Who\r\n\r\n");
    const onward = connect(Number(request.url!.split(":").at(-1)), LOOPBACK, () => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    });
    sockets.add(onward.on("error", () => socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n")));
  });
  await once(server.listen(0, LOOPBACK), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const host = `${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return { host, url: `http://ci:${encodeURIComponent(PROXY_PASSWORD)}@${host}`, seen };
}
