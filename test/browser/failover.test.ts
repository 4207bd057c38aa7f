import type { Page } from "playwright-core";
import { describe, expect, onTestFinished, test } from "vitest";
import { identify } from "../../services/lib/system/index.js";
import { chromiumPath } from "../support/browser.js";
import { NO_CHART, openWindow, region, untilLit, untilLive, useBrowser } from "../support/console.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

describe.skipIf(!chromiumPath)("the console on a gateway and two supervisors (needs Chromium)", () => {
  const dev = useDev({ runtime: "simulated", servers: 3, args: ["--gateways", "1"] });
  const open = useBrowser();

  /** Stops processes by name or role, and gives what lets them go on. */
  function freeze(...which: string[]): () => void {
    const chosen = dev.endpoints.processes.filter(({ name, role }) => which.includes(name) || which.includes(role));
    const signal = (name: NodeJS.Signals) => chosen.forEach(({ pid }) => identify(pid) && process.kill(pid, name));
    signal("SIGSTOP");
    onTestFinished(() => signal("SIGCONT"));
    return () => signal("SIGCONT");
  }

  test("with the supervisors, NATS or the gateway frozen, no page looks live, and each names the cause", async () => {
    await dev.apply(fleetManifest("calm", 1));
    const [server] = await dev.untilReady("calm", 1);
    const fleet = await open(dev.endpoints.console, "/fleets/default/calm", NO_CHART);
    // Windows of one browser, which share its six connections to the gateway.
    const serverPath = `/actors/gameserver/default/${server!.metadata.name}`;
    for (const path of ["/", serverPath, serverPath, "/fleets/default/calm"])
      await untilLive(await openWindow(fleet.context(), dev.endpoints.http + path, NO_CHART));
    const pages = fleet.context().pages();
    const [, overview, actor, , lastOpened] = pages as [Page, Page, Page, Page, Page];
    const untilAllSay = (cause: string) =>
      Promise.all(
        pages.map((page) =>
          page.getByRole("alert").getByText(`Not live. ${cause}. The last live data is from`).waitFor(),
        ),
      );
    await fleet.locator(".heading").getByText("Healthy").waitFor();
    await region(actor, "Statechart").getByRole("status").getByText("Live").waitFor();
    await region(lastOpened, "Messages").getByText("Without the messages to sets and servers").waitFor();
    await region(lastOpened, "Messages").getByText("pool.plan").first().waitFor();
    await Promise.all(pages.map(untilLive));

    const thawSupervisors = freeze("server-1", "server-2");
    await untilAllSay("The gateway and NATS answer, but no supervisor is heard");
    for (const page of pages) expect(await page.getByText("Healthy", { exact: true }).count()).toBe(0);
    expect(await overview.locator(".stat", { hasText: "need attention" }).innerText()).toContain("Unknown");
    expect(await region(actor, "Statechart").getByRole("status").innerText()).toMatch(/^As last seen at \d/);
    const plot = region(fleet, "Over time").locator("figure").first();
    await plot.getByText("Not seen").waitFor();
    const edgeOf = (selector: string) =>
      plot
        .locator(selector)
        .evaluateAll((all) => Math.max(0, ...all.map((each) => each.getBoundingClientRect().right)));
    // "Not seen" may be about an earlier silence, and the plot is read less often than the pulse.
    await until(async () => (await edgeOf(".curve")) < (await edgeOf("rect.unseen")), "the curves end before the band");

    const thawNats = freeze("nats");
    await untilAllSay("The gateway answers, but NATS does not answer it");
    const thawGateway = freeze("server-0");
    await untilAllSay("The gateway does not answer");

    for (const thaw of [thawGateway, thawNats, thawSupervisors]) thaw();
    await Promise.all(pages.map(untilLive));
    await fleet.locator(".heading").getByText("Healthy").waitFor();
    await plot.getByText("Not seen").waitFor();
  });

  test("an actor is followed across a failover, which the cluster page shows", async () => {
    await dev.apply(fleetManifest("relay", 1));
    const { name } = (await dev.untilReady("relay", 1))[0]!.metadata;
    const path = `/apis/agones.dev/v1/namespaces/default/gameservers/${name}`;
    const owner = await until(
      async () => (await dev.api("GET", `${path}/inspect`)).body.owner as string,
      "it has an owner",
    );
    const link = dev.endpoints.console;

    const page = await open(link, `/actors/gameserver/default/${name}`);
    const cluster = await open(link, "/cluster", NO_CHART);
    await cluster.locator(`[data-supervisor="${owner}"]`).waitFor();
    await until(
      async () => (await dev.allocate("relay", { requestId: "once" })).state === "Allocated",
      "it is allocated",
    );
    await untilLit(page, "Allocated");
    await page.locator(`[data-owner="${owner}"]`).waitFor();

    await dev.kill(owner);
    await page.locator(`[data-owner]:not([data-owner="${owner}"])`).waitFor();
    expect(await untilLit(page, "Allocated")).toEqual(["Live", "Held", "Allocated"]);
    await cluster
      .getByRole("region", { name: "Failovers" })
      .getByText(new RegExp(`took \\d+ shards? from ${owner}`))
      .first()
      .waitFor();
    await cluster.locator(`[data-supervisor="${owner}"]`).waitFor({ state: "detached" });

    const mark = new RegExp(`took shard \\d+ from ${owner}`);
    await region(page, "Timeline").getByText(mark).waitFor();
    await cluster.goto(page.url());
    await region(cluster, "Timeline").getByText(mark).waitFor();

    await until(async () => (await dev.api("DELETE", path)).status < 500, "it is deleted");
    await untilLit(page, "Shutdown");
    await region(page, "Timeline").getByText("Allocated → Shutdown").waitFor();
    // The dead supervisor took its history with it, and the page has kept that.
    const timeline = await page.getByRole("region", { name: "Timeline" }).innerText();
    expect(timeline).toMatch(/Allocated → Shutdown[^]*Failover[^]*Ready → Allocated/);
  });
});
