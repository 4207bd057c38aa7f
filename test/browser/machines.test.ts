import { afterAll, describe, expect, test } from "vitest";
import { REGION_LABEL } from "../../protocol/resources/index.js";
import { chromiumPath } from "../support/browser.js";
import { useBrowser } from "../support/console.js";
import { overflowAt, signInLink } from "../support/console-pages.js";
import { fileFleet, startMatch } from "../support/file-game.js";
import { reservePortRange } from "../support/ports.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { serveWeb } from "../support/web-server.js";

const MARKUP = '<img src=x onerror="throw 1">';
const pingPorts = await reservePortRange(2);
afterAll(pingPorts.release);

describe.skipIf(!chromiumPath)("the console's pages of machines (needs Chromium)", () => {
  const dev = useDev({ hosts: 2, ports: 10, args: ["--regions", "eu,us", "--ping-port", String(pingPorts.from)] });
  const open = useBrowser();

  test("a fleet's servers are shown against their requests and limits, the largest first", async () => {
    const resources = { requests: { cpu: "250m", memory: "1Mi" }, limits: { memory: "1Gi" } };
    const fleet: any = fileFleet("arena", undefined, { resources });
    await dev.apply({ ...fleet, spec: { ...fleet.spec, replicas: 2 } });
    await dev.untilReady("arena", 2);
    const { server, print } = await startMatch(dev, "arena");
    await print("filled", '((globalThis.kept = Buffer.alloc(2 ** 27, 1)), "filled")');

    const page = await open(await signInLink(dev, { role: "viewer" }), "/usage/servers?fleet=arena");
    await page.getByRole("button", { name: "Most memory" }).press("Enter");
    const first = page.locator("tbody tr").first();
    await until(async () => (await first.innerText()).includes(server), "the large one is first");
    const [cpu, memory] = await first.locator(".use small").allInnerTexts();
    expect(cpu).toMatch(/ · request 0\.25 · no limit$/);
    expect(memory).toMatch(/^1\d\d(\.\d)? MiB · request 1 MiB · limit 1 GiB$/);
    expect(await first.locator(".gauge.tone-warn .limit").count()).toBe(1);
    expect(await overflowAt(page, 400)).toBe(0);

    await page.getByRole("link", { name: "Hosts" }).click();
    await page
      .getByText(/requested 0\.(25|5)/)
      .first()
      .waitFor();
    await page
      .getByRole("link", { name: /^[12] servers?$/ })
      .first()
      .click();
    await page.getByText(/Only the servers of the host host-\d/).waitFor();

    const stranger = await open(await signInLink(dev, { role: "viewer", namespaces: ["red"] }), "/usage/servers");
    await stranger.getByText("No server is running here.").waitFor();
    await stranger.goto(`${stranger.url()}?namespace=default`);
    await stranger.getByText("limited to the namespaces [red]").waitFor();
  });

  test("regions show their room and ping addresses, and a pool its machines and what it waits for", async () => {
    const page = await open(await signInLink(dev, { role: "viewer", namespaces: ["red"] }), "/regions");
    const region = (name: string) => page.getByRole("region", { name, exact: true });
    await page.getByText("There is no HostPool.").waitFor();
    await region("us")
      .getByText(`127.0.0.1:${pingPorts.from + 1}`)
      .waitFor();
    expect(await region("eu").locator(".room").innerText()).toMatch(/Ports\s+\d+ free of \d+/);
    await dev.api("PATCH", "/apis/stadion.dev/v1alpha1/hosts/host-1", { body: { spec: { unschedulable: true } } });
    await region("us").getByText("There is no room, since no host takes new servers.").waitFor();
    await region("us").getByText("NoRoom").waitFor();

    // It has one machine to give, which never joins.
    const machines: { name: string }[] = [];
    const url = await serveWeb((response, body) => {
      const { action, name } = JSON.parse(body);
      if (action === "create" && machines.length === 0) machines.push({ name });
      const isRefused = action === "create" && machines[0]?.name !== name;
      response.writeHead(isRefused ? 429 : 200).end(JSON.stringify({ machines, message: `over quota ${MARKUP}` }));
    });
    const host = { cpu: 8, memory: "32Gi", labels: { [REGION_LABEL]: "eu" } };
    const spec = { minHosts: 2, maxHosts: 5, host, provider: { webhook: { url: `${url}/?key=hushValue` } } };
    await dev.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "HostPool", metadata: { name: "rented" }, spec });
    const pool = region("Pool rented");
    await pool.getByRole("region", { name: "Why" }).getByText(`over quota ${MARKUP}`).first().waitFor();
    await pool.getByRole("row", { name: new RegExp(`^${machines[0]!.name} Starting`) }).waitFor();
    expect(await pool.locator(".strip p").innerText()).toBe("0 hosts ready of 2 wanted · it keeps from 2 to 5");
    await region("eu").getByRole("link", { name: "pool rented" }).waitFor();
    expect(await (await page.request.get(`${dev.endpoints.http}/console/api/regions`)).text()).not.toContain(
      "hushValue",
    );
    expect(await overflowAt(page, 400)).toBe(0);

    await region("eu").getByText("Healthy").waitFor();
    await page.context().setOffline(true);
    await page.getByRole("alert").getByText("Not live.").waitFor();
    await region("eu").getByText("Unknown").waitFor();
  });
});
