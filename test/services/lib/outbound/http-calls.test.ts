import { expect, test } from "vitest";
import { createAuthority, issueCertificate } from "../../../../services/lib/pki/index.js";
import { HTTP_RESPONSE_BYTES_MAX, performHttpCall } from "../../../../services/lib/outbound/http-calls.js";
import { LOOPBACK } from "../../../../services/lib/system/index.js";
import { serveWeb } from "../../../support/web-server.js";

const call = (url: string, fields = {}) =>
  performHttpCall({ id: "1", url, method: "GET", timeoutMs: 60_000, ...fields });
const problem = (words: string) => ({ problem: expect.stringContaining(words) });

test("method, headers and body arrive, and a byte order mark is dropped from the answer", async () => {
  const url = await serveWeb((response, body, { method, headers }) =>
    response.writeHead(202).end(`\uFEFF${method} ${headers.authorization} ${headers["content-length"]} ${body}`),
  );
  const result = await call(url, { method: "PUT", headers: { authorization: "key" }, body: "größe" });
  expect(result).toEqual({ status: 202, body: "PUT key 7 größe" });
});

test("a redirect is not followed", async () => {
  const url = await serveWeb((response, _, request) =>
    request.url === "/" ? response.writeHead(307, { location: "/moved" }).end() : response.end("followed"),
  );
  expect(await call(url)).toEqual({ status: 307, body: "" });
});

test("a webhook's request is repeated after a redirect, on its own host only and not for ever", async () => {
  const url = await serveWeb((response, body, { method, url: path, socket }) => {
    const location = { "/scale": "/scale/", "/loop": "/loop", "/away": `http://localhost:${socket.localPort}/` }[path!];
    return location ? response.writeHead(308, { location }).end("moved") : response.end(`${method} ${path} ${body}`);
  });
  const post = (path: string) => call(url + path, { method: "POST", body: "review", followsRedirects: true });
  expect(await post("/scale")).toEqual({ status: 200, body: "POST /scale/ review" });
  expect(await post("/loop")).toMatchObject({ status: 308 });
  expect(await post("/away")).toMatchObject({ status: 308 });
});

test("the timeout covers an answer that trickles for ever", async () => {
  const url = await serveWeb((response) => {
    const trickle = setInterval(() => response.write("."), 20);
    response.on("close", () => clearInterval(trickle));
  });
  expect(await call(url, { timeoutMs: 300 })).toEqual(problem("no complete answer within 300ms"));
});

test("an answer may reach the size limit and not pass it", async () => {
  const url = await serveWeb((response, _, request) => response.end("x".repeat(Number(request.url!.slice(1)))));
  expect(await call(`${url}/${HTTP_RESPONSE_BYTES_MAX}`)).toMatchObject({ status: 200 });
  expect(await call(`${url}/${HTTP_RESPONSE_BYTES_MAX + 1}`)).toEqual(problem("larger than 512 KiB"));
});

test("an answer that is cut short, is not HTTP or changes protocol is a problem", async () => {
  const raw = (bytes: string) => serveWeb((response) => response.socket!.end(bytes));
  expect(await call(await raw("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ntrue"))).toEqual(problem("closed before"));
  expect(await call(await raw("hello\r\n"))).toEqual(problem("not HTTP"));
  expect(await call(await raw("HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n"))).toEqual(
    problem("not HTTP"),
  );
});

test("a certificate must come from the given authority, unless the call is insecure", async () => {
  const [ours, other] = [await createAuthority(), await createAuthority()];
  const url = await serveWeb((response) => response.end("ok"), await issueCertificate(ours, "sizer", [LOOPBACK]));
  expect(await call(url, { ca: ours.cert })).toEqual({ status: 200, body: "ok" });
  expect(await call(url, { ca: other.cert })).toHaveProperty("problem");
  expect(await call(url)).toEqual(problem("not trusted"));
  expect(await call(url, { insecure: true })).toEqual({ status: 200, body: "ok" });
});

test("no problem quotes a header, or any part of the URL but its host", async () => {
  const { host } = new URL(await serveWeb((response) => response.destroy()));
  const results = await Promise.all([
    call(`http://me:hunter2@${host}/hunter2?key=hunter2`, { headers: { authorization: "hunter2" } }),
    call(`http://${host}`, { headers: { authorization: "hunter2\n" } }),
    call(`http://${host}`, { headers: { "hunter2 ": "x" } }),
    call(`ftp://me:hunter2@${host}`),
    call("hunter2"),
  ]);
  for (const result of results) expect(result).toEqual({ problem: expect.not.stringContaining("hunter2") });
});
