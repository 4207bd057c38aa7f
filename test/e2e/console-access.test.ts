import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hashToken } from "../../services/lib/pki/index.js";
import { readKubeconfig } from "../support/api.js";
import { chromiumPath } from "../support/browser.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { useBrowser } from "../support/console.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const ROLLOUT = "/console/api/apis/agones.dev/v1/namespaces/default/fleets/lobby/rollout";
const OWN_PAGE = { "x-stadion-console": "1" };

describe("who may use the console", () => {
  const dev = useDev({ runtime: "simulated" });
  const call = (path: string, init: RequestInit = {}) =>
    fetch(new URL(path, dev.endpoints.http), { redirect: "manual", ...init });
  const read = async (path: string, cookie: string): Promise<any> =>
    (await call(`/console/api${path}`, { headers: { cookie } })).json();
  const promote = async (headers: Record<string, string>) =>
    (
      await call(ROLLOUT, {
        method: "POST",
        body: '{"verb":"promote"}',
        headers: { "content-type": "application/json", ...headers },
      })
    ).status;

  async function cookieOf(link: string): Promise<string> {
    return (await call(link)).headers.get("set-cookie")?.split(";")[0] ?? "";
  }

  async function cookieFor(name: string, spec: object): Promise<string> {
    const credential = { apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name } };
    await dev.apply({ ...credential, spec: { ...spec, tokenSha256: hashToken(name) } });
    return cookieOf(`/?token=${name}`);
  }

  test("the link sets a cookie that scripts cannot read, and leaves the token behind", async () => {
    const { status, headers } = await call(dev.endpoints.console);
    expect([status, headers.get("location")]).toEqual([303, "/"]);
    expect(headers.get("set-cookie")).toMatch(/; HttpOnly; SameSite=Strict$/);
    const page = await call("/", { headers: { cookie: await cookieOf(dev.endpoints.console) } });
    expect(page.status).toBe(200);
    expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none';.*script-src 'self';/);
  });

  test("a stranger, a wrong token and an allocator get no data", async () => {
    expect(await cookieOf("/?token=wrong")).toBe("");
    expect(await cookieFor("matchmaker", { role: "allocator" })).toBe("");
    const routes = ["session", "charts", "overview", "cluster", "fleet", "actors?kind=Host"];
    for (const path of ["/", ROLLOUT, ...routes.map((route) => `/console/api/${route}`)]) {
      expect([path, (await call(path)).status]).toEqual([path, 401]);
    }
    expect((await call("/console/api/overview", { headers: { authorization: "Bearer matchmaker" } })).status).toBe(403);
  });

  test("only an admin acts, only from the console's own page, and only on a release", async () => {
    await dev.apply(fleetManifest("lobby", 1));
    const cookie = await cookieOf(dev.endpoints.console);
    // The fleet has no release, so 409 shows that the request got as far as its actor.
    expect(await promote({ cookie, ...OWN_PAGE })).toBe(409);
    expect(await promote({ cookie })).toBe(403);
    expect(await promote({ cookie, ...OWN_PAGE, "sec-fetch-site": "same-site" })).toBe(403);
    expect(await promote({ cookie: await cookieFor("guest", { role: "viewer" }), ...OWN_PAGE })).toBe(403);

    const headers = { cookie, ...OWN_PAGE };
    expect((await call(ROLLOUT.replace("/rollout", ""), { method: "DELETE", headers })).status).toBe(404);
    expect((await call("/console/api/api/v1/namespaces/default/secrets", { headers })).status).toBe(404);
    expect((await call("/console/assets/..%2Findex.js")).status).toBe(404);
  });

  test("a credential that is limited to a namespace sees no other", async () => {
    for (const namespace of ["red", "blue"]) {
      await dev.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
      await dev.apply(fleetManifest("team", 2, { namespace }));
      await dev.untilReady("team", 2, namespace);
    }
    const cookie = await cookieFor("reds", { role: "viewer", namespaces: ["red"] });
    expect(await read("/overview", cookie)).toMatchObject({
      fleets: { rows: [{ namespace: "red" }] },
      totals: { fleets: 1 },
    });
    expect(await read("/actors?kind=GameServer", cookie)).toMatchObject({ total: 2 });
    expect(await read("/actors?kind=GameServer&namespace=blue", cookie)).toMatchObject({ total: 0 });
    expect(await read("/fleet?namespace=red&name=team", cookie)).toMatchObject({ counts: { Ready: 2 } });
    expect(await read("/fleet?namespace=blue&name=team", cookie)).toMatchObject({ code: 403 });
    expect(await read("/apis/agones.dev/v1/namespaces/blue/fleets/team/inspect", cookie)).toMatchObject({ code: 403 });
  });

  test("a bad query is refused by name", async () => {
    const cookie = await cookieOf(dev.endpoints.console);
    expect((await read("/actors?kind=Secret", cookie)).message).toMatch(/^kind is "Secret": use Fleet, /);
    expect((await read("/actors?kind=Host&limit=5000", cookie)).message).toBe(
      'limit is "5000": use a whole number up to 200',
    );
  });

  test("a session lasts through a restore", async () => {
    const cookie = await cookieOf(dev.endpoints.console);
    const backup = `${dev.dir}/nightly.backup`;
    await dev.cli(["backup", backup]);
    await dev.apply(fleetManifest("later", 0));
    const codeOfLater = async () => (await read("/fleet?namespace=default&name=later", cookie).catch(() => ({}))).code;
    await dev.cli(["restore", backup, "--data", dev.dir, "--replace"]);
    await until(async () => [401, 404].includes(await codeOfLater()), "the gateway serves the restored journal");
    expect(await read("/session", cookie)).toMatchObject({ role: "admin" });
  });
});

describe("outside dev", () => {
  let cluster: Cluster;
  let ports: { api: number; http: number };
  beforeAll(async () => {
    cluster = await startCluster({ nodes: 1, shards: 2 });
    ({ ports } = await cluster.startServer("one"));
  });
  afterAll(() => cluster?.stop());

  test("the console is served over TLS alone", async () => {
    const link = `/?token=${readKubeconfig(cluster.kubeconfig).token}`;

    const plain = await fetch(`http://127.0.0.1:${ports.http}${link}`, { redirect: "manual" });
    expect([plain.status, plain.headers.get("set-cookie")]).toEqual([403, null]);
    const [cookie] = (await cluster.api("GET", link, { token: null })).headers["set-cookie"]!;
    expect(cookie).toMatch(/; Secure$/);
    const headers = { cookie: cookie!.split(";")[0]! };
    expect((await cluster.api("GET", "/console/api/cluster", { token: null, headers })).body.shardCount).toBe(2);
    expect((await fetch(`http://127.0.0.1:${ports.http}/console/api/cluster`, { headers })).status).toBe(404);
  });

  describe.skipIf(!chromiumPath)("in a browser (needs Chromium)", () => {
    const open = useBrowser();

    test("one signs in on the TLS port, follows a stream, reads the history and signs out", async () => {
      const { token } = readKubeconfig(cluster.kubeconfig);
      await cluster.apply(fleetManifest("lobby", 0));
      const page = await open(`https://127.0.0.1:${ports.api}`, "/actors/fleet/default/lobby");
      await page.getByLabel("Token").fill(token);
      const streaming = page.waitForResponse(/inspect\?watch=true/);
      await page.keyboard.press("Enter");
      await page.locator('[data-state="Stable"][data-active]').waitFor();
      expect((await streaming).status()).toBe(200);
      expect(await page.context().cookies()).toMatchObject([
        { secure: true, httpOnly: true, sameSite: "Strict", expires: -1 },
      ]);
      expect(await page.evaluate("document.cookie + location.href")).toBe(page.url());

      // Without its polls, only the stream can bring the page a step.
      const writes = page.locator(".timeline").getByText(/^api\.update/);
      const before = await writes.count();
      await page.route(/inspect\?(?!watch)/, (route) => route.abort());
      await cluster.apply(fleetManifest("lobby", 3));
      await until(async () => (await writes.count()) > before, "the write is in the timeline");

      await page.getByRole("link", { name: "Audit", exact: true }).click();
      await page.getByText("replicas 0 -> 3").waitFor();
      await page.getByRole("link", { name: "Matches", exact: true }).click();
      await page.getByText("There are no matches yet.").waitFor();
      await page.getByRole("link", { name: "Usage", exact: true }).click();
      await page.getByText("No host has joined yet.").waitFor();

      await page.getByRole("button", { name: "Sign out" }).click();
      await page.getByLabel("Token").waitFor();
      expect(await page.context().cookies()).toEqual([]);
      expect((await page.reload())?.status()).toBe(401);
    });
  });
});
