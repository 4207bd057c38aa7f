import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import path from "node:path";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { ArchiveFile } from "../../../../services/host/agent/inputs/archive-file.js";
import { sourceOf } from "../../../../services/host/agent/inputs/build-source.js";
import { Download } from "../../../../services/host/agent/inputs/download.js";
import { digestOf, IMPATIENT } from "../../../support/builds.js";
import { temporaryFolder } from "../../../support/folder.js";
import { behindProxy, startProxy, useProxyVariables } from "../../../support/proxy.js";
import { until } from "../../../support/wait.js";
import { serveWeb } from "../../../support/web-server.js";

type Answer = (response: ServerResponse, request: IncomingMessage) => unknown;

const BUILD = gzipSync(randomBytes(50_000));
const whole: Answer = (response) => response.end(BUILD);
const status =
  (code: number, headers = {}): Answer =>
  (response) =>
    response.writeHead(code, headers).end();
const encoded =
  (encoding: string, body: Buffer): Answer =>
  (response) =>
    response.writeHead(200, { "content-encoding": encoding }).end(body);
/** Ends the connection in good order, so that what was sent arrives. */
const raw =
  (head: string, body: Buffer): Answer =>
  (response) =>
    response.socket!.end(Buffer.concat([Buffer.from(`HTTP/1.1 ${head}\r\n\r\n`), body]));
const cut = raw(`200 OK\r\ncontent-length: ${BUILD.length}`, BUILD.subarray(0, 5000));

/** Gives the answers in turn, and the last from then on. */
async function serve(...answers: Answer[]) {
  const requests: IncomingMessage[] = [];
  const url = await serveWeb((response, _, request) =>
    (answers[requests.push(request) - 1] ?? answers.at(-1)!)(response, request),
  );
  return { url, requests };
}

/** `secret` holds the Secret's values while it exists. */
function download(
  url: string,
  { secret, stallMs = 60_000 }: { secret?: { values?: Record<string, string> }; stallMs?: number } = {},
) {
  const [notes, stop, sha256] = [[] as string[], new AbortController(), digestOf(BUILD)];
  const file = new ArchiveFile(path.join(temporaryFolder(), "archive"), async () => {});
  const data = () =>
    secret?.values && Object.fromEntries(Object.entries(secret.values).map(([key, text]) => [key, btoa(text)]));
  const source = sourceOf(
    { url: url && `${url}/build?token=hunter22`, sha256, secretRef: secret && { name: "cdn" } },
    () => ({ namespace: "eu", name: "game", uid: "uid", pool: "" }),
    { askForSource: async () => ({ data: data() }), askForBuild: async () => ({}) },
  );
  const report = (note: string) => notes.push(note);
  const outcome = new Download({
    source,
    sha256,
    file,
    patience: { ...IMPATIENT, stallMs },
    report,
    signal: stop.signal,
  })
    .run()
    .then(
      () => (readFileSync(file.path).equals(BUILD) ? "whole" : "other bytes"),
      ({ message }: Error) => message,
    )
    .then((text) => (expect([text, ...notes].join()).not.toContain("hunter22"), text));
  return { outcome, notes, stop };
}

test.each<[string, Answer]>([
  ["stored, and called gzip-encoded", encoded("gzip", BUILD)],
  ["gzipped on the fly", encoded("GZIP", gzipSync(BUILD))],
  ["called gzip-encoded, and then compressed", encoded("gzip, br", brotliCompressSync(BUILD))],
  ["deflated", encoded("deflate", deflateSync(BUILD))],
  ["deflated with no header", encoded("deflate", deflateRawSync(BUILD))],
  ["given an encoding that is none", encoded("aws-chunked", BUILD)],
])("a .tar.gz that is %s has its digest", async (_what, answer) => {
  expect(await download((await serve(answer)).url).outcome).toBe("whole");
});

test.each<[string, Answer, string]>([
  ["a 503", status(503), "the server answered 503"],
  ["a 429", status(429), "the server answered 429"],
  ["a reset", (response) => response.socket!.resetAndDestroy(), "the connection broke"],
  ["a cut body", cut, "the connection broke"],
  ["a cut body of no stated length", raw("200 OK", BUILD.subarray(0, 5000)), "it came damaged or cut short"],
])("after %s it says why it waits, and tries again", async (_what, answer, why) => {
  const { url } = await serve(answer, whole);
  const { outcome, notes } = download(url);
  expect(await outcome).toBe("whole");
  expect(notes).toContain(
    `waiting for its build: cannot download ${url}/build (${why}), and try 2 of 3 follows after 1 s: if this lasts, check spec.artifact.url`,
  );
});

test.each<[string, Answer]>([
  ["before its answer", () => {}],
  ["in its body", (response) => response.write("part")],
])("a server that stalls %s is left", async (_when, answer) => {
  expect(await download((await serve(answer)).url, { stallMs: 50 }).outcome).toMatch(
    /nothing came for 0.05 s\) in 3 tries/,
  );
});

test("a download that keeps breaking resumes, and each step forward earns it new tries", async () => {
  const { url, requests } = await serve(cut, (response, request) => {
    const from = Number(/\d+/.exec(request.headers.range!));
    const head = `206 Part\r\ncontent-length: ${BUILD.length - from}\r\ncontent-range: bytes ${from}-${BUILD.length - 1}/${BUILD.length}`;
    raw(head, BUILD.subarray(from, from + 10_000))(response, request);
  });
  expect(await download(url).outcome).toBe("whole");
  expect(requests.length).toBeGreaterThan(IMPATIENT.tries);
});

test.each<[Record<string, string>, number]>([
  [{ "retry-after": "120" }, 120],
  [{ "retry-after": "Mon, 01 Jan 2001 00:00:45 GMT", date: "Mon, 01 Jan 2001 00:00:00 GMT" }, 45],
  [{ "retry-after": "999999999999" }, 300],
])("after %j the wait is %i s, and ends with its server", async (headers, seconds) => {
  const { url, requests } = await serve(status(429, headers));
  const { outcome, notes, stop } = download(url);
  expect(await until(() => notes[0], "it waits")).toContain(`follows after ${seconds} s`);
  stop.abort();
  expect([await outcome, requests.length]).toEqual([expect.stringContaining("aborted"), 1]);
});

test.each<[string, Answer, number, RegExp]>([
  ["a missing file", status(404), 1, /answered 404\): check spec.artifact.url$/],
  ["a private file", status(401), 1, /answered 401\): .* spec.artifact.secretRef$/],
  ["a server that stays down", status(502), 3, /answered 502\) in 3 tries: check/],
  ["a wrong digest", (response) => response.end("other"), 1, /has the SHA-256 \w{64}, not \w{64}\): correct/],
  ["a wrong digest of no stated length", raw("200 OK", Buffer.from("other")), 2, /has the SHA-256/],
  ["a wrong digest, encoded", encoded("gzip", gzipSync("other")), 1, /Content-Encoding gzip, and \w{64} once decoded/],
  ["a page to sign in", (response) => response.setHeader("content-type", "text/html").end("<p>"), 1, /is a web page/],
  ["a loop of redirects", status(302, { location: "/again" }), 21, /redirects more than 20 times/],
  ["a redirect to a file", status(302, { location: "file:///hunter22" }), 1, /no http\(s\):\/\/ address/],
])("%s fails with a remedy", async (_what, answer, count, message) => {
  const { url, requests } = await serve(answer);
  expect(await download(url).outcome).toMatch(message);
  expect(requests).toHaveLength(count);
});

test("a Secret's headers, and an address's password, follow redirects only within their origin", async () => {
  const back: Answer = (response) => response.writeHead(307, { location: `${first.url}/back` }).end();
  const other = await serve(back);
  const first = await serve(
    status(301, { location: Buffer.from("/spél").toString("latin1") }),
    status(302, { location: other.url }),
    whole,
  );
  const secret = { values: { "PRIVATE-TOKEN": "hunter22\n" } };
  expect(await download(first.url.replace("//", "//ci:hunter22@"), { secret }).outcome).toBe("whole");
  const sent = ({ headers }: IncomingMessage) => [headers["private-token"], headers.authorization];
  const [both, none] = [
    ["hunter22", `Basic ${btoa("ci:hunter22")}`],
    [undefined, undefined],
  ];
  expect([...first.requests, ...other.requests].map(sent)).toEqual([both, both, none, none]);
  expect(first.requests[1]!.url).toMatch(/^\/sp%c3%a9l$/i);
});

test("a Secret that is missing, or holds no header, is waited for", async () => {
  const { url, requests } = await serve(whole);
  const secret: { values?: Record<string, string> } = {};
  const { outcome, notes } = download(url, { secret });
  await until(
    () => notes.at(-1)?.includes('the Secret "cdn" does not exist in the namespace "eu": create it'),
    "it says so",
  );
  secret.values = { Authorization: "hunter22\nmore" };
  await until(
    () => notes.at(-1)?.includes('"Authorization" in the Secret "cdn" cannot be an HTTP header'),
    "it says so",
  );
  secret.values = { Authorization: "Bearer hunter22" };
  expect([await outcome, requests.length]).toEqual(["whole", 1]);
});

test("a build with no url says that the cluster has no store", async () => {
  const { outcome, notes, stop } = download("");
  expect(await until(() => notes[0], "it waits")).toMatch(
    /has no url, and the cluster has no store: give spec.artifact.url, or/,
  );
  stop.abort();
  await outcome;
});

test("a download goes through the proxy, also to a port that fetch refuses, and its error says so", async () => {
  const proxy = await startProxy();
  useProxyVariables({ http_proxy: proxy.url });
  expect(await download(behindProxy((await serve(whole)).url)).outcome).toBe("whole");
  // Without the password, the proxy dials nothing.
  useProxyVariables({ http_proxy: proxy.host });
  expect(await download("http://studio.test:10080").outcome).toContain(
    `http://studio.test:10080/build through the proxy ${proxy.host} (http_proxy) (the proxy answered 407)`,
  );
});
