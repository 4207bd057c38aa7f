import { createSocket } from "node:dgram";
import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { CHARTS } from "../../actors/charts.js";
import { describeChart } from "../../actors/describe-chart.js";
import { statesOf } from "../../protocol/chart.js";
import { chromiumPath } from "../support/browser.js";
import { button, region, untilLit, useBrowser } from "../support/console.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const container = { image: "stadion/example-game:1" };

async function tellGame({ address, ports }: any, command: string): Promise<void> {
  const socket = createSocket("udp4");
  await new Promise((resolve) => socket.send(command, ports[0].port, address, resolve));
  socket.close();
}

/** Waits until a state is whole within both the chart's frame and the window. */
function untilInSight(page: Page, selector: string): Promise<boolean> {
  const isInSight = () =>
    page.locator(`${selector} > .box`).evaluate((state) => {
      const [box, frame] = [state, state.closest(".viewport")!].map((each) => each.getBoundingClientRect());
      const bottom = Math.min(frame!.bottom, state.ownerDocument.defaultView!.innerHeight);
      return (
        box!.left >= frame!.left &&
        box!.right <= frame!.right &&
        box!.top >= Math.max(0, frame!.top) &&
        box!.bottom <= bottom
      );
    });
  return until(isInSight, `${selector} is in sight`);
}

describe.skipIf(!chromiumPath)("the visualizer, on real games (needs Chromium)", () => {
  const dev = useDev({ ports: 20 });
  const open = useBrowser();

  test("a server's chart moves Ready → Allocated → Shutdown, and can be stepped back after it has ended", async () => {
    await dev.apply(fleetManifest("duel", 1, { container }));
    const [server] = await dev.untilReady("duel", 1);
    const page = await open(dev.endpoints.console, `/actors/gameserver/default/${server!.metadata.name}`);
    expect(await untilLit(page, "Ready")).toEqual(["Live", "Ready"]);

    const granted = await dev.allocate("duel");
    expect(await untilLit(page, "Allocated")).toEqual(["Live", "Held", "Allocated"]);
    const timeline = page.getByRole("region", { name: "Timeline" });
    const allocation = timeline.getByRole("button", { name: /server\.allocate/ });
    expect(await allocation.innerText()).toMatch(/\d\d:\d\d:\d\d\.\d{3}\s+Ready → Allocated\s+from Pool duel/);
    await page.getByRole("region", { name: "Context" }).getByText("allocations: 1").waitFor();
    await page.getByRole("region", { name: "Log" }).getByText("state: Allocated").waitFor();
    const match = page.getByRole("link", { name: "Its match" });
    expect(await match.getAttribute("href")).toBe(`/matches/default/${granted.matchName}`);

    await tellGame(granted, "EXIT");
    expect(await untilLit(page, "Shutdown")).toEqual(["Shutdown"]);
    await page.getByText("As it was when it ended").waitFor();
    expect(await untilLit(page, "Shutdown")).toEqual(["Shutdown"]);
    await region(page, "Why").waitFor();
    await untilInSight(page, '[data-state="Shutdown"]');

    // The keys work from Back too, which keeps the focus when it can go no further.
    const back = button(page, "Back");
    await back.click();
    await until(async () => {
      await page.keyboard.press("ArrowLeft");
      return back.isDisabled();
    }, "the oldest step is reached");
    await page.keyboard.press("Enter");
    expect(await back.and(page.locator(":focus")).count()).toBe(1);
    await page.keyboard.press("ArrowRight");
    await until(() => back.isEnabled(), "it has gone forward");
    const scrolled = () => timeline.getByRole("list").evaluate((list) => list.scrollTop);
    await until(async () => (await scrolled()) > 0, "the timeline has followed");
    await page.keyboard.press("Escape");
    await page.getByText("As it was when it ended").waitFor();
    await until(async () => (await scrolled()) === 0, "the newest step is in sight again");

    await allocation.click();
    await untilLit(page, "Allocated");
    await page.keyboard.press("ArrowDown");
    await untilLit(page, "Ready");
    const colleague = await open(dev.endpoints.console, page.url());
    expect(await untilLit(colleague, "Ready")).toEqual(["Live", "Ready"]);
    await colleague.getByRole("button", { name: "Live", exact: true }).click();
    await untilLit(colleague, "Shutdown");
  });

  test("a fleet whose game crashes says why, with the game's words as text", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    const output = `${"loading\n".repeat(20)}\x1b[31m${markup}\x1b[0m`;
    const command = [process.execPath, "-e", `console.log(${JSON.stringify(output)}); process.exit(3)`];
    await dev.apply(fleetManifest("broken", 1, { container: { command } }));
    const page = await open(dev.endpoints.console, "/fleets/default/broken");
    const why = page.getByRole("region", { name: "Why" });
    await why.getByText(markup).waitFor();
    // The banner is drawn anew as its causes change, so all is read in one look.
    const look = () =>
      why.locator("pre").evaluate((lines) => {
        const [box, text] = [lines.closest(".scroll")!, lines.closest("section")?.textContent];
        const hiddenBelow = lines.getBoundingClientRect().bottom - box.getBoundingClientRect().bottom;
        return box.scrollHeight > box.clientHeight && text?.includes("onerror") && { text, hiddenBelow };
      });
    const seen = await until(look, "more lines are shown than fit");
    expect(seen.hiddenBelow).toBeLessThanOrEqual(0);
    expect(seen.text).toMatch(/code 3/);
    expect(seen.text).toContain(`loading\n${markup}`);
    await page.locator(".heading").getByText("BackingOff").waitFor();
    await region(page, "Release").getByText("Stable", { exact: true }).waitFor();
    expect(await page.locator(":is(.heading, .release) .tone-good").count()).toBe(0);
    expect(await page.locator("main img").count()).toBe(0);
    await dev.api("DELETE", "/apis/agones.dev/v1/namespaces/default/fleets/broken");
  });

  test("each kind's page draws every state of its machine, and no text runs into another", async () => {
    await dev.apply(fleetManifest("drawn", 1, { container }));
    await dev.untilReady("drawn", 1);
    const page = await open(dev.endpoints.console, "/actors");
    for (const kind of ["Fleet", "Pool", "GameServerSet", "GameServer", "Host", "Shard"]) {
      await page.getByRole("navigation", { name: "Sections" }).getByText("Actors").click();
      await page.getByRole("link", { name: kind, exact: true }).click();
      await page
        .getByRole("region", { name: `${kind}s` })
        .getByRole("link", { name: /^(drawn|host-0|0$)/ })
        .first()
        .click();
      await page.locator("[data-active]").first().waitFor();
      const drawn = await page.locator("[data-state]").evaluateAll((all) => all.map((each) => each.dataset.state));
      expect(drawn).toEqual(
        statesOf(describeChart(CHARTS[kind]!))
          .slice(1)
          .map(({ name }) => name),
      );

      const texts = await page
        .locator(".viewport text")
        .evaluateAll((all) =>
          all.map((each) => ({ ...each.getBoundingClientRect().toJSON(), text: each.textContent })),
        );
      const collisions = texts.flatMap((one, index) =>
        texts
          .slice(index + 1)
          .filter(
            (other) =>
              one.left < other.right &&
              other.left < one.right &&
              one.top + 1 < other.bottom &&
              other.top + 1 < one.bottom,
          )
          .map((other) => [one.text, other.text]),
      );
      expect(collisions).toEqual([]);

      const scale = Number(
        /scale\((.*)\)/.exec((await page.locator(".viewport svg > g").getAttribute("transform"))!)![1],
      );
      const size = await page.evaluate<string>('getComputedStyle(document.querySelector(".label text")).fontSize');
      expect(scale * parseFloat(size)).toBeGreaterThanOrEqual(11);
    }
  });

  test("the view follows the Tab key through a chart, and then returns to the lit state", async () => {
    const [server] = await dev.untilReady("drawn", 1);
    const page = await open(dev.endpoints.console, `/actors/gameserver/default/${server!.metadata.name}`);
    await untilLit(page, "Ready");
    await page.getByRole("checkbox", { name: "Guards and actions" }).focus();
    const visited: string[] = [];
    while ((await button(page, "Zoom out").and(page.locator(":focus")).count()) === 0) {
      await page.keyboard.press("Tab");
      const focused = page.locator(".state.atomic:focus");
      if ((await focused.count()) === 0) continue;
      await untilInSight(page, ".state:focus");
      visited.push((await focused.getAttribute("data-state"))!);
    }
    expect(visited).toEqual(expect.arrayContaining(["PortAllocation", "Shutdown"]));
    await untilInSight(page, '[data-state="Ready"]');
  });

  test("guards and actions are reached by keyboard, or drawn in place", async () => {
    const page = await open(dev.endpoints.console, "/actors/host/-/host-0");
    await untilLit(page, "Ready");
    await page.getByRole("checkbox", { name: "Guards and actions" }).focus();
    // Past the drawing itself and the state Ready.
    for (let presses = 0; presses < 3; presses++) await page.keyboard.press("Tab");
    await page.locator(".details").getByRole("heading", { name: "Unheard" }).waitFor();
    expect(await page.locator(".details").innerText()).toMatch(/host\.heard → Ready \/ .*noteHeartbeat/);

    await page.getByRole("checkbox", { name: "Guards and actions" }).press("Space");
    await page.locator('[data-state="Deleting"]').getByText("entry / markDeleted, tellShards").waitFor();
  });
});
