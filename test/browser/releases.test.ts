import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { chromiumPath } from "../support/browser.js";
import { button, NO_CHART, region, untilLit, useBrowser } from "../support/console.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";

/** How far the card with the release's buttons is below the page's heading, in a narrow window and in a wide one. */
async function placesOfRelease(page: Page): Promise<number[]> {
  const places: number[] = [];
  for (const width of [400, 1440]) {
    await page.setViewportSize({ width, height: 900 });
    const distance = region(page, "Release").evaluate((card) => {
      const heading = card.ownerDocument.querySelector(".heading")!;
      return Math.round(card.getBoundingClientRect().top - heading.getBoundingClientRect().bottom);
    });
    places.push(await distance);
  }
  return places;
}

describe.skipIf(!chromiumPath)("releases in the console (needs Chromium)", () => {
  const dev = useDev({ runtime: "simulated" });
  const open = useBrowser();
  const openFleet = (name: string) => open(dev.endpoints.console, `/fleets/default/${name}`, NO_CHART);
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
    let letExplain!: () => void;
    const mayExplain = new Promise<void>((resolve) => (letExplain = resolve));
    // A simulated server starts too quickly to be caught at it.
    await page.route("**/why?*", async (route) => {
      await mayExplain;
      const { causes } = await (await route.fetch()).json();
      await route.fulfill({ json: { causes: [...causes, { code: "Starting", message: "1 server is starting." }] } });
    });
    await page.getByRole("link", { name: "arena" }).click();
    const before = await placesOfRelease(page);
    letExplain();
    const why = region(page, "Why");
    await why.getByText(/waits for promotion/).waitFor();
    expect(await placesOfRelease(page), "the banner moves no button").toEqual(before);
    expect(await why.innerText()).not.toContain("is starting");
    await page.unrouteAll({ behavior: "wait" });

    await button(page, "Promote").press("Enter");
    await untilLit(chart, "Stable");
    expect(await statusOf("arena")).toMatchObject({ activeRevision: 2, stableRevision: 2 });
    await page.locator('button:disabled[title="No release is in flight"]', { hasText: "Promote" }).waitFor();
  });

  test("abort and undo ask first", async () => {
    await startRelease("doubt");
    const page = await openFleet("doubt");
    await button(page, "Abort").click();
    await button(page, "Cancel").click();
    expect((await statusOf("doubt")).releaseState).toBe("AwaitingPromotion");

    await button(page, "Abort").click();
    await button(page, "Confirm").click();
    await page.getByRole("region", { name: "Release" }).getByText("Aborted", { exact: true }).waitFor();
    await button(page, "Undo").click();
    expect(await page.getByRole("dialog").innerText()).toContain("in place of revision 2 (game:2)");
    expect(await page.getByRole("radio", { name: /Revision 1 game:1/ }).isChecked()).toBe(true);
    expect(await button(page, "Abort").getAttribute("title")).toBe("The release is already aborted");
    expect(await button(page, "Abort").isDisabled()).toBe(true);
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
    const page = await openFleet("twice");
    await button(page, "Promote").hover();
    const pressedAt = performance.now();
    await button(page, "Promote").click();
    await page.locator('.steps li:nth-child(2)[aria-current="step"]').waitFor();
    await page.locator("button:enabled", { hasText: "Promote" }).hover();
    // The buttons have rested, which a slow machine can only make longer.
    expect(performance.now() - pressedAt).toBeGreaterThan(1000);
    // However late the second half of a double click arrives, it does nothing.
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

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

    // The refusal is about the release that the page reads next, which must still be revision 3.
    await page.waitForEvent("requestfinished", (request) => request.url().includes("/api/fleet?"));
    await page.locator("button:enabled", { hasText: "Promote" }).waitFor();
    await release("game:4");
    await page
      .getByRole("alert")
      .getByText(/currentRevision is 3/)
      .waitFor({ state: "detached" });

    // An aborted release is at no step.
    await page.locator('.steps [aria-current="step"]').waitFor();
    await dev.api("POST", `${FLEETS}/twice/rollout`, { body: { verb: "abort" } });
    await page.locator('.steps [aria-current="step"]').waitFor({ state: "detached" });
  });

  test("promote asks before it cancels an analysis, and the banner never lags behind the card", async () => {
    const metrics = [{ name: "up", interval: "1h", count: 2, successCondition: "true", provider: { fleetHealth: {} } }];
    await dev.apply({
      apiVersion: "stadion.dev/v1alpha1",
      kind: "AnalysisTemplate",
      metadata: { name: "slow" },
      spec: { metrics },
    });
    const steps = [{ analysis: { templates: [{ templateName: "slow" }] } }, { pause: {} }];
    const spec = { strategy: { type: "Canary", canary: { steps } } };
    for (const image of ["game:1", "game:2"])
      await dev.apply(fleetManifest("measured", 1, { spec, container: { image } }));
    const page = await openFleet("measured");
    await region(page, "Why")
      .getByText(/under analysis/)
      .waitFor();
    await region(page, "Release").getByText("Running", { exact: true }).waitFor();

    await button(page, "Promote").click();
    expect(await page.getByRole("dialog").innerText()).toMatch(
      /analysis measured-\S+ is cancelled[^]*Step 1 of 2 is skipped/,
    );
    expect((await statusOf("measured")).currentStepIndex).toBe(0);
    // The new explanation is held back, so only the page can have taken the old one away.
    await page.route("**/why?*", () => {});
    const sent = page.waitForRequest("**/rollout?*");
    await button(page, "Confirm").click();
    expect((await sent).postDataJSON().expect).toEqual({ revision: 2, step: 0, state: "Stepping", paused: false });
    await page.locator('.steps li:nth-child(2)[aria-current="step"]').waitFor();
    expect(await page.getByText(/under analysis/).isVisible()).toBe(false);
  });

  test("a release is paused and resumed, which passes no gate", async () => {
    await startRelease("halted");
    const page = await openFleet("halted");
    const isPaused = async () => (await dev.api("GET", `${FLEETS}/halted`)).body.spec.paused;
    await button(page, "Pause").click();
    await until(isPaused, "it is paused");
    const sent = page.waitForRequest("**/rollout?*");
    await button(page, "Resume").click();
    expect((await sent).postDataJSON().expect).toEqual({ revision: 2, state: "AwaitingPromotion", paused: true });
    await button(page, "Pause").waitFor();
    expect([await isPaused(), (await statusOf("halted")).releaseState]).toEqual([undefined, "AwaitingPromotion"]);
  });

  test("undo goes to the revision that is chosen, at once if need be", async () => {
    for (const image of ["game:1", "game:2", "game:3"])
      await dev.apply(fleetManifest("chosen", 1, { container: { image } }));
    const page = await openFleet("chosen");
    await button(page, "Undo").click();
    await page.getByRole("radio", { name: /Revision 2 game:2/ }).check();
    await page.getByRole("checkbox", { name: "At once" }).check();
    const sent = page.waitForRequest("**/rollout?*");
    await button(page, "Confirm").click();
    expect((await sent).postDataJSON()).toEqual({ verb: "undo", toRevision: 2, now: true, expect: { revision: 3 } });
    await region(page, "Release")
      .getByRole("row", { name: /^4 stable game:2/ })
      .waitFor();
  });
});
