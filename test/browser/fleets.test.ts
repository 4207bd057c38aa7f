import type { Locator } from "playwright-core";
import { describe, expect, test } from "vitest";
import { PULSE } from "../../protocol/console.js";
import { hashToken } from "../../services/lib/pki/index.js";
import { chromiumPath } from "../support/browser.js";
import { button, NO_CHART, region, untilCounted, untilLit, untilLive, useBrowser } from "../support/console.js";
import { overflowAt } from "../support/console-pages.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

/** Whether the end of a name is drawn inside every box around it. */
const showsItsEnd = (name: Locator) =>
  name.evaluate((cut) => {
    const { right, width } = cut.getBoundingClientRect();
    const head = cut.firstElementChild!.getBoundingClientRect();
    const room = cut.closest("td, li")!.getBoundingClientRect();
    return head.width > 10 && width - head.width > 30 && right <= room.right + 1;
  });

describe.skipIf(!chromiumPath)("the console's fleet pages (needs Chromium)", () => {
  const dev = useDev({ runtime: "simulated", hosts: 2, args: ["--cpu", "4"] });
  const open = useBrowser();

  async function startRelease(name: string, replicas = 2, image = "game:2"): Promise<void> {
    const spec = { strategy: { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false } } };
    await dev.apply(fleetManifest(name, replicas, { spec }));
    await dev.untilReady(name, replicas);
    await dev.apply(fleetManifest(name, replicas, { spec, container: { image } }));
    await dev.untilReady(name, 2 * replicas);
  }

  test("a viewer signs in by the form, cannot act, and is signed out when the credential is revoked", async () => {
    await startRelease("watched");
    const spec = { role: "viewer", tokenSha256: hashToken("only-looking") };
    await dev.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name: "guest" }, spec });
    const page = await open(dev.endpoints.http, "/fleets/default/watched");
    await page.getByLabel("Token").fill("a guess");
    await page.keyboard.press("Enter");
    await page
      .getByRole("alert")
      .getByText(/unknown/)
      .waitFor();
    await page.getByLabel("Token").fill("only-looking");
    await page.keyboard.press("Enter");

    await untilCounted(page, "Ready", 4);
    expect(await page.getByRole("region", { name: "Release" }).getByRole("button", { disabled: false }).count()).toBe(
      0,
    );
    expect(await page.evaluate("document.cookie")).toBe("");
    await dev.api("DELETE", "/apis/stadion.dev/v1alpha1/credentials/guest");
    const reason = page.getByText("Your session has ended: the token is unknown or has been revoked.");
    await reason.waitFor();
    await page.reload();
    await reason.waitFor();
  });

  test("signing out says so when it fails", async () => {
    const page = await open(dev.endpoints.console);
    await untilLive(page);
    await page.context().setOffline(true);
    await button(page, "Sign out").click();
    await page.getByRole("alert").getByText("You are still signed in: the gateway does not answer").waitFor();
    await page.context().setOffline(false);
    await button(page, "Sign out").click();
    await page.getByRole("heading", { name: "Sign in to Stadion" }).waitFor();
    expect(await page.getByText("Your session has ended").count()).toBe(0);
  });

  test("a server is found in any set and among the ended, and a link that is out of date says so", async () => {
    const name = "big-queue-for-ranked-matches-in-western-europe";
    await startRelease(name, 3, "registry.example.com/studio/the-dedicated-server-of-the-arena:1.42.0-rc2");
    const servers = await dev.servers({ fleet: name });
    const [live, ended] = servers
      .filter(({ metadata }) => metadata.labels?.["stadion.dev/revision"] === "1")
      .map(({ metadata }) => metadata.name) as [string, string];
    await dev.api("DELETE", `/apis/agones.dev/v1/namespaces/default/gameservers/${ended}`);

    const page = await open(dev.endpoints.console, `/fleets/default/${name}?q=${live}`);
    const tree = region(page, "Sets and servers");
    await tree.locator(".servers li", { hasText: live }).getByText("revision 1").waitFor();
    await tree.getByLabel("Find a server").fill(ended.toUpperCase());
    await tree.getByText("No live server of this fleet matches.").waitFor();
    await tree.getByText("Just ended").waitFor();
    expect(await tree.locator(".servers a").allInnerTexts()).toEqual([expect.stringContaining(ended)]);
    await tree.getByLabel("Find a server").fill(live);
    await tree.getByRole("link", { name: live, exact: true }).waitFor();
    expect(await tree.getByText("Just ended").count()).toBe(0);

    for (const width of [1280, 400]) {
      await page.setViewportSize({ width, height: 900 });
      expect(await showsItsEnd(page.locator('.release [data-end=":1.42.0-rc2"]'))).toBe(true);
      expect(await showsItsEnd(tree.locator(`[data-end="${live.slice(-12)}"]`))).toBe(true);
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
    }

    await page.goto(`${dev.endpoints.http}/fleets/default/${name}?set=gone&offset=-3`);
    await tree.getByText("This fleet has no set “gone” any more.").waitFor();
    await tree.getByText("The link’s offset, “-3”, is not a number of rows").waitFor();
    expect(await tree.locator(".servers li").count()).toBe(3);
    await page.goto(`${dev.endpoints.http}/usage?offset=x`);
    await page.getByText("The link’s offset, “x”, is not a number of rows").waitFor();
    await page.goto(`${dev.endpoints.http}/?offset=9000`);
    await page.getByText("The link’s offset, 9,000, is past the end").waitFor();
    await page.getByRole("row", { name: new RegExp(`^${name} .* the preview waits to be promoted`) }).waitFor();
    await page.getByRole("link", { name: "Actors" }).click();
    await page.getByRole("link", { name: live, exact: true }).waitFor();
    expect(await overflowAt(page, 1100)).toBe(0);
  });

  test("the lists count a preview's servers, mark a draining host, and give CPU to the millicore", async () => {
    await startRelease("previewed");
    await dev.apply(fleetManifest("small", 1, { container: { resources: { requests: { cpu: "250m" } } } }));
    await dev.untilReady("small", 1);
    const page = await open(dev.endpoints.console, "/", NO_CHART);
    const ready = page.locator(".stat", { hasText: "Ready servers" }).locator("dd");
    const real = async () => (await dev.servers({ state: "Ready" })).length;
    await until(async () => Number(await ready.innerText()) === (await real()), "every Ready server is counted");
    expect(await page.locator("tr", { hasText: "previewed" }).locator(".number").nth(1).innerText()).toBe("4");
    expect(await overflowAt(page, 400)).toBe(0);

    await page.getByRole("link", { name: "Cluster" }).click();
    await page.getByText("0.25 of 4").waitFor();
    expect(await overflowAt(page, 400)).toBe(0);
    // This cluster has no NATS node to spare. test/e2e/cluster-health.test.ts gets the cause from a real one.
    const view = await (await page.request.get(`${dev.endpoints.http}/console/api/cluster`)).json();
    const causes = [{ code: "NatsNodeUnwell", message: "A node is down." }];
    await page.route("**/api/cluster?*", (route) => route.fulfill({ json: { ...view, causes } }));
    await region(page, "Why").getByText("A node is down.").waitFor();
    await page.locator(".heading").getByText("Degraded").waitFor();

    const drain = (body: object) => dev.api("PATCH", "/apis/stadion.dev/v1alpha1/hosts/host-1", { body });
    await drain({ spec: { drain: true } });
    await page.goto(`${dev.endpoints.http}/actors?kind=host`);
    await page.locator("tr", { hasText: "host-1" }).getByText("Draining", { exact: true }).waitFor();
    expect(await overflowAt(page, 400)).toBe(0);
    await page.getByRole("link", { name: "host-1" }).click();
    await page.locator(".heading").getByText("Draining", { exact: true }).waitFor();
    await drain({ spec: { drain: null } });
    await page.getByRole("link", { name: "Its servers" }).click();
    await page.getByText("Only the servers of the host host-1.").waitFor();
  });

  test("by the page's clock, a silent gateway shows within 2 s, and a hidden or held-up tab raises no alarm", async () => {
    const page = await open(dev.endpoints.console, "/cluster");
    // The test answers for the gateway, whose own verdict would depend on how busy this machine is.
    let [isSilent, held] = [false, 0];
    await page.route("**/pulse", (route) => (isSilent ? void held++ : route.fulfill({ json: { isLive: true } })));
    await page.clock.install();
    await page.reload();
    await untilLive(page);
    await page.clock.pauseAt(Date.now() + 5000);
    const banner = page.getByRole("alert");
    const pulse = page.locator(".pulse");
    /** Lets the page's time pass, but only a little for each look. */
    const passUntil = (isSo: () => unknown, what: string) =>
      until(() => page.clock.runFor(20).then(isSo), what, { everyMs: 20 });
    const setHidden = (hidden: boolean) =>
      page.evaluate(`Object.defineProperty(document, "hidden", { value: ${hidden}, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"))`);
    await passUntil(async () => (await pulse.innerText()) === "Live", "it is live with its clock stopped");
    isSilent = true;

    await setHidden(true);
    await passUntil(async () => (await pulse.innerText()) === "Checking…", "it no longer says that it is live");
    const heldBefore = held;
    await page.clock.runFor(60_000);
    expect([held, await banner.count()]).toEqual([heldBefore, 0]);

    await setHidden(false);
    await passUntil(() => held > heldBefore, "it asks again");
    expect(await page.locator(".heading .badge").innerText()).toBe("Unknown");
    // The page itself stands still for 5 s.
    await page.clock.fastForward(5000);
    await page.clock.runFor(100);
    expect(await banner.count()).toBe(0);
    await page.clock.runFor(2000 - PULSE.everyMs - 200);
    expect(await banner.innerText()).toMatch(/^Not live. The gateway does not answer. The last live data is from \d/);
  });

  test("a large fleet is counted live and drawn a page at a time, with its messages", async () => {
    await dev.apply(fleetManifest("crowd", 300));
    const page = await open(dev.endpoints.console, "/fleets/default/crowd");
    expect(page.url()).toBe(`${dev.endpoints.http}/fleets/default/crowd`);
    await untilCounted(page, "Ready", 300);
    const tree = page.getByRole("region", { name: "Sets and servers" });
    await button(page, "Next").click();
    await tree.getByText("11–20 of 300").waitFor();
    expect(await tree.locator(".servers li").count()).toBe(10);

    // The page listens in spells after a flood of messages, such as that of the fleet's start.
    const messages = page.getByRole("region", { name: "Messages" });
    const granted: string[] = [];
    await until(
      async () => {
        granted.push((await dev.allocate("crowd")).gameServerName);
        return (await messages.locator("li", { hasText: "server.allocate" }).count()) > 0;
      },
      "an allocation is in the diagram",
      { everyMs: 500 },
    );
    expect(await overflowAt(page, 400)).toBe(0);
    await untilCounted(page, "Allocated", granted.length);
    await page
      .getByRole("region", { name: "Over time" })
      .getByText(`Allocated ${granted.length}`, { exact: true })
      .waitFor();

    await tree.getByLabel("State").selectOption("Allocated");
    await tree.getByLabel("Find a server").fill(granted[0]!);
    await tree.getByRole("link", { name: granted[0] }).click();
    await untilLit(page, "Allocated");
  });

  test("the list of fleets puts a stuck one first, with its cause", async () => {
    const fleet = fleetManifest("a-stuck-one", 1);
    fleet.spec.template.spec.template.spec.nodeSelector = { region: "moon" };
    await dev.apply(fleetManifest("a-fine-one", 1));
    await dev.apply(fleet);
    const page = await open(dev.endpoints.console);
    await page
      .locator("tbody tr")
      .first()
      .getByText(/region=moon/)
      .waitFor();
    expect(await page.locator("tbody tr").first().innerText()).toContain("a-stuck-one");
    await page.setViewportSize({ width: 1100, height: 900 });
    const cutOff = await page
      .locator("tbody tr:first-child .problem")
      .evaluate((cause) => [cause.scrollWidth - cause.clientWidth, cause.scrollHeight - cause.clientHeight]);
    expect(cutOff).toEqual([0, 0]);
  });

  test("a fleet whose autoscaler is at its maximum needs attention, and each leads to the other", async () => {
    await dev.apply(fleetManifest("capped", 2));
    const spec = { fleetName: "capped", policy: { type: "Buffer", buffer: { bufferSize: 2, maxReplicas: 2 } } };
    await dev.apply({
      apiVersion: "autoscaling.agones.dev/v1",
      kind: "FleetAutoscaler",
      metadata: { name: "cap" },
      spec,
    });
    await dev.allocate("capped", { waitSeconds: 55 });
    const page = await open(dev.endpoints.console, "/?q=capped", NO_CHART);
    await page.getByRole("row", { name: /AtMaximum.*but maxReplicas is 2/ }).waitFor();
    await page.getByRole("link", { name: "capped" }).click();
    await page.getByRole("link", { name: "Autoscaler cap" }).click();
    await page.getByRole("link", { name: "Fleet capped" }).waitFor();
  });

  test("a context shows annotations as text, and no secret", async () => {
    const fleet = fleetManifest("private", 0, { container: { env: [{ name: "DATABASE", value: "hunter2" }] } });
    fleet.metadata.annotations = {
      note: "<img src=x>",
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(fleet),
    };
    await dev.apply(fleet);
    const page = await open(dev.endpoints.console, "/actors/fleet/default/private", NO_CHART);
    const context = page.getByRole("region", { name: "Context" });
    await context.getByText("spec").waitFor();
    await until(async () => {
      await context
        .locator("details:not([open])")
        .evaluateAll((all) => all.forEach((each) => each.setAttribute("open", "")));
      return (await context.locator("details:not(:has(ul))").count()) === 0;
    }, "all is unfolded");
    const text = await context.innerText();
    expect(text).toContain("note: <img src=x>");
    expect(text).toContain("name: DATABASE");
    expect(await page.content()).not.toContain("hunter2");
  });

  test("the page says when the gateway has gone, and recovers by itself", async () => {
    await dev.apply(fleetManifest("steady", 1));
    const page = await open(dev.endpoints.console, "/fleets/default/steady");
    await untilCounted(page, "Ready", 1);
    await dev.kill();
    const banner = page.getByRole("alert").filter({ hasText: "Not live" });
    await banner.waitFor();
    await dev.start();
    await banner.waitFor({ state: "detached" });
    await dev.apply(fleetManifest("steady", 3));
    await untilCounted(page, "Ready", 3);
  });
});
