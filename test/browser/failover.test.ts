import { describe, expect, test } from "vitest";
import { chromiumPath } from "../support/browser.js";
import { untilLit, useBrowser } from "../support/console.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

describe.skipIf(!chromiumPath)("the console on three servers (needs Chromium)", () => {
  const dev = useDev({ runtime: "simulated", servers: 3 });
  const open = useBrowser();

  test("an actor is followed across a failover, which the cluster page shows", async () => {
    await dev.apply(fleetManifest("relay", 1));
    const { name } = (await dev.untilReady("relay", 1))[0]!.metadata;
    const path = `/apis/agones.dev/v1/namespaces/default/gameservers/${name}`;
    const owner = await until(
      async () => (await dev.api("GET", `${path}/inspect`)).body.owner as string,
      "it has an owner",
    );
    const survivor = dev.endpoints.processes.find((each) => each.role === "server" && each.name !== owner)!;
    const link = survivor.http + "/" + new URL(dev.endpoints.console).search;

    const page = await open(link, `/actors/gameserver/default/${name}`);
    const cluster = await open(link, "/cluster");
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

    await until(async () => (await dev.api("DELETE", path, { server: survivor.api })).status < 500, "it is deleted");
    await untilLit(page, "Shutdown");
    // The dead supervisor took its history with it, and the page has kept that.
    const timeline = await page.getByRole("region", { name: "Timeline" }).innerText();
    expect(timeline).toMatch(/Allocated → Shutdown[^]*Ready → Allocated/);
  });
});
