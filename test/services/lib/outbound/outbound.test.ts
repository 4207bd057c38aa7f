import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { openStore } from "../../../../services/gateway/store/index.js";
import { Api } from "../../../../services/lib/api-client/api.js";
import { outboundGet } from "../../../../services/lib/outbound/index.js";
import { proxyFor } from "../../../../services/lib/outbound/proxy-choice.js";
import { createAuthority, issueCertificate } from "../../../../services/lib/pki/index.js";
import { LOOPBACK } from "../../../../services/lib/system/index.js";
import { performHttpCall } from "../../../../services/lib/outbound/http-calls.js";
import { behindProxy, startProxy, useProxyVariables } from "../../../support/proxy.js";
import { S3_VARIABLES } from "../../../support/s3.js";
import { serveWeb } from "../../../support/web-server.js";

const authority = await createAuthority();
const certificate = await issueCertificate(authority, "studio", ["studio.test"]);
const call = (url: string, fields = {}) =>
  performHttpCall({ id: "1", url, method: "POST", body: "größe", timeoutMs: 60_000, ca: authority.cert, ...fields });

test.each<[string, string, boolean]>([
  ["https://cdn.example", "", true],
  ["https://localhost:9443", "", false],
  ["https://127.8.0.1", "", false],
  ["https://[::1]", "", false],
  ["https://[::ffff:127.0.0.1]", "", false],
  ["https://cdn.example", "*", false],
  ["https://ci.corp.example", "other, CORP.example", false],
  ["https://corp.example", "corp.example", false],
  ["https://corp.example", ".corp.example", true],
  ["https://ci.corp.example", "*.corp.example", false],
  ["https://notcorp.example", "corp.example", true],
  ["https://corp.example", "corp.example:443", false],
  ["https://corp.example:8443", "corp.example:443", true],
  ["https://10.1.2.3", "10.0.0.0/8", false],
  ["https://11.1.2.3", "10.0.0.0/8,2.3,11.0.0.0/99,11.0.0.0/", true],
  ["https://[fd00::7]", "fd00::/8", false],
  ["https://[fd00::7]:9443", "[fd00::7]:9443", false],
])("%s with NO_PROXY=%j has a proxy: %s", (url, no_proxy, hasProxy) => {
  const proxy = proxyFor(new URL(url), { HTTPS_PROXY: "proxy:3128", no_proxy });
  expect(proxy?.href).toBe(hasProxy ? "http://proxy:3128/" : undefined);
});

test("each scheme has its own variable, in either case", () => {
  const env = { https_proxy: "secure:1", HTTP_PROXY: "plain:2", http_proxy: "other:3", HTTPS_PROXY: "" };
  expect(["https://a", "http://a"].map((url) => proxyFor(new URL(url), env)?.host)).toEqual(["secure:1", "plain:2"]);
});

test.each(["socks5://me:hunter2@p:1", "http://me:hunter2%@p", "http://me:1/hunter2@p", "http://me:hunter2#@p"])(
  "the unusable proxy %s is named by its variable alone",
  async (value) => {
    useProxyVariables({ https_proxy: value });
    const { problem } = (await call("https://studio.test")) as { problem: string };
    expect(problem).toMatch(/^studio.test: https_proxy is not an address such as/);
    expect(problem).not.toContain("hunter2");
  },
);

test("a webhook is called through the proxy, in TLS or not, and the proxy's password stays with the proxy", async () => {
  const proxy = await startProxy();
  useProxyVariables({ HTTP_PROXY: proxy.url, https_proxy: proxy.url });
  for (const tls of [undefined, certificate]) {
    const url = await serveWeb((to, body, { headers }) => to.end(`${body} ${headers["proxy-authorization"]}`), tls);
    expect(await call(behindProxy(url))).toEqual({ status: 200, body: "größe undefined" });
    if (tls)
      expect(await call(behindProxy(url), { ca: undefined })).toEqual({ problem: expect.stringMatching(/trusted/) });
    else expect(await call(url)).toMatchObject({ status: 200 });
  }
  expect(proxy.seen.map((line) => line.split(" ")[0])).toEqual(["POST", "CONNECT", "CONNECT"]);
});

test("a proxy's refusal is not taken for the server's answer", async () => {
  const { host } = await startProxy();
  useProxyVariables({ HTTPS_PROXY: `http://ci:hunter2@${host}` });
  expect(await call("https://studio.test")).toEqual({
    problem: `studio.test through the proxy ${host} (HTTPS_PROXY): the proxy answered 407: give its user and password in its address`,
  });
});

test("a call that is given up leaves a silent proxy", async () => {
  const silent = createServer().listen(0, LOOPBACK);
  onTestFinished(() => void silent.close());
  await once(silent, "listening");
  const env = { HTTPS_PROXY: `${LOOPBACK}:${(silent.address() as AddressInfo).port}` };
  const stop = new AbortController();
  const ended = outboundGet(new URL("https://studio.test"), { signal: stop.signal, env }).catch((error) => error);
  const [socket] = await once(silent, "connection");
  stop.abort();
  await once(socket.resume(), "close");
  expect(await ended).toMatchObject({ name: "AbortError" });
});

test("the API's client goes through the proxy with the kubeconfig's authority, and says so when it fails", async () => {
  const proxy = await startProxy();
  useProxyVariables({ HTTPS_PROXY: proxy.url });
  const server = new URL(behindProxy(await serveWeb((response, body) => response.end(body), certificate)));
  const tls = { ca: Buffer.from(authority.cert), rejectUnauthorized: true };
  const api = new Api({ server, tls, file: "kubeconfig", otherGateways: [] }, "default");
  expect(await api.request("POST", "/", { body: { a: 1 } })).toEqual({ a: 1 });
  useProxyVariables({ HTTPS_PROXY: proxy.host });
  await expect(api.get("/")).rejects.toThrow(/through the proxy .* 407.* add studio.test to NO_PROXY/);
});

test("the store is read through the proxy, and says so when it fails", async () => {
  const proxy = await startProxy();
  useProxyVariables({ HTTP_PROXY: proxy.url });
  for (const [name, value] of Object.entries(S3_VARIABLES)) vi.stubEnv(name, value);
  const url = await serveWeb((to, _, { url }) => (url!.includes("kept") ? to.end("log") : to.writeHead(403).end()));
  const store = await openStore({ bucket: "studio", prefix: "", endpoint: behindProxy(url) });
  onTestFinished(() => store.close());
  expect(await text((await store.read("kept"))!)).toBe("log");
  await expect(store.read("other")).rejects.toThrow(
    `cannot be used through the proxy ${proxy.host} (HTTP_PROXY) (it answered 403)`,
  );
  expect(proxy.seen).toHaveLength(2);
});
