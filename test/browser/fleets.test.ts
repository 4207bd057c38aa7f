import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { hashToken } from "../../services/lib/pki/index.js";
import { chromiumPath } from "../support/browser.js";
import { untilLit, useBrowser } from "../support/console.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const untilCounted = (page: Page, state: string, count: number) =>
  page.locator(`[data-state="${state}"][data-count="${count}"]`).waitFor();

describe.skipIf(!chromiumPath)("the console's fleet pages (needs Chromium)", () => {
  const dev = useDev({ runtime: "simulated" });
  const open = useBrowser();
  const statusOf = async (name: string) => (await dev.api("GET", `${FLEETS}/${name}`)).body.status;

  async function startRelease(name: string): Promise<void> {
    const spec = { strategy: { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false } } };
    await dev.apply(fleetManifest(name, 2, { spec }));
    await dev.untilReady(name, 2);
    await dev.apply(fleetManifest(name, 2, { spec, container: { image: "game:2" } }));
    await until(async () => (await statusOf(name)).releaseState === "AwaitingPromotion", "the release waits");
  }

  test("a release is promoted, while the fleet's chart follows in another window", async () => {
    await startRelease("arena");
    const chart = await open(dev.endpoints.console, "/actors/fleet/default/arena");
    expect(await untilLit(chart, "AwaitingPromotion")).toEqual(["Live", "Releasing", "Advancing", "AwaitingPromotion"]);
    const page = await open(dev.endpoints.console);
    await page.getByRole("link", { name: "arena" }).click();
    await page
      .getByRole("region", { name: "Why" })
      .getByText(/waits for promotion/)
      .waitFor();

    await button(page, "Promote").press("Enter");
    await untilLit(chart, "Stable");
    expect(await statusOf("arena")).toMatchObject({ activeRevision: 2, stableRevision: 2 });
    await page.locator('button:disabled[title="No release is in flight"]', { hasText: "Promote" }).waitFor();
  });

  test("abort and undo ask first", async () => {
    await startRelease("doubt");
    const page = await open(dev.endpoints.console, "/fleets/default/doubt");
    await button(page, "Abort").click();
    await button(page, "Cancel").click();
    expect((await statusOf("doubt")).releaseState).toBe("AwaitingPromotion");

    await button(page, "Abort").click();
    await button(page, "Confirm").click();
    await page.getByRole("region", { name: "Release" }).getByText("Aborted", { exact: true }).waitFor();
    await button(page, "Undo").click();
    await button(page, "Confirm").click();
    await until(async () => (await statusOf("doubt")).releaseState === "Stable", "the release is undone");
    const { spec } = (await dev.api("GET", `${FLEETS}/doubt`)).body;
    expect(spec.template.spec.template.spec.containers[0].image).toBe("game:1");
  });

  test("a double click passes one gate, and a dialog acts on the build that it showed", async () => {
    const spec = { strategy: { type: "Canary", canary: { steps: [{ pause: {} }, { pause: {} }, { pause: {} }] } } };
    const release = (image: string) => dev.apply(fleetManifest("twice", 1, { spec, container: { image } }));
    await release("game:1");
    await release("game:2");
    const page = await open(dev.endpoints.console, "/fleets/default/twice");
    await button(page, "Promote").click();
    await page.locator('.steps li:nth-child(2)[aria-current="step"]').waitFor();
    // The second click lands as soon as the page shows the next gate.
    await button(page, "Promote").click({ force: true });

    await button(page, "Skip all gates").click();
    expect((await statusOf("twice")).currentStepIndex).toBe(1);
    await release("game:3");
    await page.getByRole("cell", { name: "game:3" }).waitFor();
    expect(await page.getByRole("dialog").innerText()).toContain("revision 2 (game:2)");
    await button(page, "Confirm").click();
    await page
      .getByRole("alert")
      .getByText(/currentRevision is 3/)
      .waitFor();
    expect(await statusOf("twice")).toMatchObject({ activeRevision: 1, currentStepIndex: 0 });
  });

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
    await page.getByRole("heading", { name: "Sign in to Stadion" }).waitFor();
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
  });

  test("a context shows annotations as text, and no secret", async () => {
    const fleet = fleetManifest("private", 0, { container: { env: [{ name: "DATABASE", value: "hunter2" }] } });
    fleet.metadata.annotations = {
      note: "<img src=x>",
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(fleet),
    };
    await dev.apply(fleet);
    const page = await open(dev.endpoints.console, "/actors/fleet/default/private");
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

  test("the page says when it is disconnected, and recovers by itself", async () => {
    await dev.apply(fleetManifest("steady", 1));
    const page = await open(dev.endpoints.console, "/fleets/default/steady");
    await untilCounted(page, "Ready", 1);
    await dev.kill();
    const banner = page.getByRole("alert").filter({ hasText: "Disconnected" });
    await banner.waitFor();
    await dev.start();
    await banner.waitFor({ state: "detached" });
    await dev.apply(fleetManifest("steady", 3));
    await untilCounted(page, "Ready", 3);
  });
});
