import { readFileSync, rmSync } from "node:fs";
import path from "node:path";
import type { Page } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { auditPath } from "../../protocol/audit.js";
import { chromiumPath } from "../support/browser.js";
import { NO_CHART, useBrowser } from "../support/console.js";
import { overflowAt, signInLink } from "../support/console-pages.js";
import { fileFleet, MATCHES, startMatch } from "../support/file-game.js";
import { auditEntry, connectAsServer, FIRST_START, historyWriter, matchEntry } from "../support/history.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const MARKUP = '<img src=x onerror="throw 1">';
const SECRET = "hushValue";
const range = (count: number) => Array.from({ length: count }, (_none, index) => index);
const rows = (page: Page) => page.locator("tbody tr");
const firstCells = (page: Page) => page.locator("tbody tr:not(.of-gap) td.subject small").allInnerTexts();
const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

describe.skipIf(!chromiumPath)("the console's pages of the history (needs Chromium)", () => {
  const dev = useDev({ ports: 10 });
  const open = useBrowser();
  const openAsAdmin = (address: string) => open(dev.endpoints.console, address, NO_CHART);
  const openAsViewer = async (address: string, namespaces?: string[]) =>
    open(await signInLink(dev, { role: "viewer", namespaces }), address, NO_CHART);
  const recently = Math.floor((Date.now() - FIRST_START) / 1000) - 600;
  let crashed: Awaited<ReturnType<typeof startMatch>>;

  beforeAll(async () => {
    await dev.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "keys" }, stringData: { KEY: SECRET } });
    await dev.apply(fileFleet("arena", { paths: ["*.dmp"] }, { envFrom: [{ secretRef: { name: "keys" } }] }));
    const nats = await connectAsServer(dev);
    const gap = { dropped: 7, since: FIRST_START + 1000 * recently + 4500, until: Date.now() };
    const old = range(60).map((index) =>
      matchEntry(recently + index, { namespace: "red", fleet: "duel", requestIds: [`duel-${index}`] }),
    );
    const endedAt = new Date().toISOString();
    const released = range(10).map((index) =>
      matchEntry(recently + 100 + index, { revision: 7, endedAt, outcome: index < 3 ? "OOMKilled" : "Finished" }),
    );
    const ofEarlierFleet = matchEntry(recently + 99, { revision: 7, outcome: "Finished" });
    const elsewhere = matchEntry(recently, { namespace: "blue", fleet: "duel", requestIds: ["blue-0"] });
    await historyWriter(nats)([...old, ...released, ofEarlierFleet, elsewhere, { type: "gap", id: "gap", gap }]);
    const changes = range(3).map((index) => auditEntry(index, { namespace: "red", name: "duel", summary: MARKUP }));
    const auditGap = { dropped: 1, since: FIRST_START + 1200, until: FIRST_START + 1300 };
    await historyWriter(nats, "audit")([...changes, { type: "gap", id: "gap", gap: auditGap }]);

    crashed = await startMatch(dev, "arena", { requestId: "match-8841", metadata: { annotations: { motd: MARKUP } } });
    await crashed.print("is the key", `process.env.KEY + ${JSON.stringify(` ${MARKUP} is the key`)}`);
    await crashed.order('fs.writeFileSync("<b> & 1.dmp", "the dump"); process.exit(3)');
    await until(async () => (await crashed.status()).files, "the match lists its files");
  });

  test("a request id leads by keyboard to its match: how it ended, its log and its files", async () => {
    const page = await openAsAdmin("/matches");
    await page.getByLabel("Request id").fill(" match-8841 ");
    await page.keyboard.press("Enter");
    await until(async () => (await rows(page).count()) === 1, "one match is found");
    expect(new URL(page.url()).search).toBe("?requestId=match-8841");
    await page.getByRole("link", { name: crashed.match }).press("Enter");

    await region(page, "Why").getByText("stadion logs").waitFor();
    expect(await region(page, "Why").innerText()).toContain("The game exited with code 3.");
    await region(page, "Log").getByText(`<hidden> ${MARKUP} is the key`).waitFor();
    await page.getByText(`motd=${MARKUP}`).waitFor();
    expect(await overflowAt(page, 400)).toBe(0);

    async function saved(name: string): Promise<string> {
      const [download] = await Promise.all([
        page.waitForEvent("download"),
        page.getByLabel(name).or(page.getByText(name)).press("Enter"),
      ]);
      return readFileSync(await download.path(), "utf8");
    }
    expect(await saved("Download <b> & 1.dmp")).toBe("the dump");
    expect(await saved("Download the log")).toMatch(/^booted\n<hidden> /);
    const { items } = (await dev.api("GET", `${auditPath()}?kind=Match`)).body;
    expect(items).toMatchObject([{ by: "admin", verb: "cp", name: crashed.match }]);

    await page.goBack();
    expect(await page.getByLabel("Request id").inputValue()).toBe("match-8841");
  });

  test("a viewer is given no file, and a browser none of a running game or by another page's link", async () => {
    const page = await openAsViewer(`/matches/default/${crashed.match}`);
    await page.getByText("You cannot download a file: only an admin may").waitFor();
    expect(await page.getByLabel("Download <b> & 1.dmp").isDisabled()).toBe(true);
    const fileOf = (match: string, file: string) =>
      `${dev.endpoints.http}/console/api/apis/stadion.dev/v1alpha1/namespaces/default/matches/${match}/file?path=${encodeURIComponent(file)}`;
    const dump = fileOf(crashed.match, "<b> & 1.dmp");
    expect((await page.request.get(dump)).status()).toBe(403);

    const running = await startMatch(dev, "arena");
    await running.print("written", '(fs.writeFileSync("live.dmp", process.env.KEY), "written")');
    const admin = await openAsAdmin(`/matches/default/${running.match}`);
    await region(admin, "Log").getByText("written").waitFor();
    expect((await admin.request.get(fileOf(running.match, "live.dmp"))).status()).toBe(404);
    expect((await admin.request.get(dump, { headers: { "sec-fetch-site": "same-site" } })).status()).toBe(403);

    await running.order('sdk("shutdown")');
    await admin.locator(".title").getByText("Finished").waitFor();
  });

  test("a download that fails says why", async () => {
    const page = await openAsAdmin(`/matches/default/${crashed.match}`);
    await region(page, "Log").getByText("booted").waitFor();
    rmSync(path.join(dev.dir, "store/games/default", crashed.server), { recursive: true });
    // Its host keeps a copy for a moment.
    const file = `${MATCHES}/${crashed.match}/file?dryRun=All&path=${encodeURIComponent("<b> & 1.dmp")}`;
    await until(async () => (await dev.api("GET", file)).status === 404, "the file is gone", { everyMs: 250 });
    await page.getByLabel("Download <b> & 1.dmp").click();
    expect(await region(page, "Files").getByRole("alert").innerText()).toContain("was not kept of");
  });

  test("matches are paged by links that can be shared, with a gap in its place", async () => {
    const page = await openAsAdmin("/matches?fleet=duel&namespace=red");
    await page.getByText("duel-59").waitFor();
    expect(await firstCells(page)).toEqual(range(50).map((index) => `duel-${59 - index}`));
    expect(await overflowAt(page, 400)).toBe(0);
    await page.locator("tr", { hasText: "duel-20" }).locator(".subject a").click();
    await region(page, "Record").waitFor();
    await page.goBack();
    await page.getByText("duel-59").waitFor();
    await until(() => page.evaluate("scrollY > 1000"), "Back has returned to the row");
    await page.getByRole("link", { name: "Older" }).press("Enter");
    await page.getByText("duel-0").waitFor();

    const { pathname, search } = new URL(page.url());
    const shared = await openAsViewer(pathname + search);
    await shared.getByText("duel-0").waitFor();
    expect(await firstCells(shared)).toEqual(range(10).map((index) => `duel-${9 - index}`));
    expect(await rows(shared).nth(5).innerText()).toContain("Gap: 7 entries are missing");
    expect(await shared.getByRole("link", { name: "Older" }).count()).toBe(0);
  });

  test("a search by time finds the matches that ran then, and a bad or fruitless one says so", async () => {
    const at = (index: number) => new Date(FIRST_START + 1000 * (recently + index)).toISOString().replace(".000", "");
    const page = await openAsAdmin("/matches?namespace=red");
    const local = (time: string) =>
      page.evaluate((text) => new Date(text).toLocaleString("sv").replace(" ", "T").replace(/:00$/, ""), time);
    await page.getByLabel("Time", { exact: true }).selectOption("Between…");
    await page.getByLabel("From").fill(await local(at(20)));
    await page.getByLabel("Until").fill(await local(at(22)));
    await page.getByRole("button", { name: "Search" }).click();
    await until(async () => (await firstCells(page)).join() === "duel-22,duel-21,duel-20", "three are found");
    expect(Object.fromEntries(new URL(page.url()).searchParams)).toEqual({
      namespace: "red",
      since: at(20),
      until: at(22),
    });

    await page.getByLabel("Outcome").selectOption("Crashed");
    await page.getByText("No match that is still kept fits this search.").waitFor();
    await page.getByText("Gap: 7 entries are missing").waitFor();
    for (const [address, message] of [
      ["/matches?outcome=Exploded", 'Outcome is "Exploded": use one of Running,'],
      ["/matches?until=noon", 'Until is "noon": use a duration'],
      ["/matches?page=x", "Page is not a token from an earlier page"],
      ["/matches/default/none-00000000", "not found"],
      ["/actors/host/-/given-back", "There is no such Host now."],
    ] as const) {
      await page.goto(new URL(address, page.url()).href);
      await page.getByText(message).waitFor();
    }
  });

  test("a fleet's outcomes by revision lead to the matches behind each bar", async () => {
    const page = await openAsViewer("/fleets/default/arena");
    const revision = page.locator('.outcomes [data-revision="7"]');
    expect((await revision.innerText()).replace(/\s+/g, " ")).toBe(
      "Revision 7 OOMKilled 3 Finished 7 30% failed, of 10",
    );
    await page.locator('.outcomes [data-revision="1"]').getByRole("link", { name: "Crashed 1" }).waitFor();
    await region(page, "Outcomes by revision").getByText("Gap: 7 entries").waitFor();
    await revision.locator(".shares a").last().click();
    await page.getByRole("search").waitFor();
    await rows(page).first().waitFor();
    expect(await page.locator("tbody .badge").allInnerTexts()).toEqual(Array(7).fill("Finished"));
    expect(await page.getByLabel("Revision").inputValue()).toBe("7");
  });

  test("the audit log is filtered by kind, name and time, and shows no command's arguments", async () => {
    const page = await openAsAdmin("/audit");
    await page.getByText("sh <hidden>").first().waitFor();
    expect(await page.content()).not.toMatch(new RegExp(`${SECRET}|process\\.exit`));
    expect(await overflowAt(page, 400)).toBe(0);
    await page.getByLabel("Kind").selectOption("Secret");
    await until(async () => (await firstCells(page)).join() === "Secret · default", "only the Secret is listed");

    await page.getByLabel("Kind").selectOption("Fleet");
    await page.getByLabel("Name", { exact: true }).fill("duel");
    await page.keyboard.press("Enter");
    await until(async () => (await firstCells(page)).length === 3, "one fleet's entries are listed");
    expect(await page.locator("td.summary, .gap b").allInnerTexts()).toEqual([
      MARKUP,
      "Gap: 1 entry is missing",
      MARKUP,
      MARKUP,
    ]);
    await page.getByLabel("Time", { exact: true }).selectOption("Last hour");
    await page.getByText("No entry that you may read fits this search.").waitFor();

    await page.goto(`${dev.endpoints.http}/fleets/red/duel`);
    await page.getByText('There is no fleet "duel"').waitFor();
    await page.getByRole("link", { name: "Its audit entries" }).click();
    await until(async () => (await firstCells(page)).length === 3, "a fleet that is gone leads to its entries");
  });

  test("a viewer of some namespaces sees no other, and is told what it may not read", async () => {
    const page = await openAsViewer("/matches?fleet=duel&requestId=duel-3", ["red", "green"]);
    await page.locator("tbody").getByText("duel-3").waitFor();
    const read = async (address: string) =>
      (await page.request.get(`${dev.endpoints.http}/console/api${address}`)).json();
    expect((await read("/matches?requestId=blue-0")).rows).toEqual([]);
    expect(new Set((await read("/matches")).rows.map((row: any) => row.namespace))).toEqual(new Set(["red"]));
    expect((await read("/audit")).rows.map((row: any) => row.name)).toEqual(["duel", "duel", "duel"]);
    expect(await read("/outcomes?namespace=default&fleet=arena&since=1h")).toMatchObject({ code: 403 });
    for (const [address, message] of [
      ["/matches?namespace=blue", "limited to the namespaces [red, green]"],
      [`/matches/default/${crashed.match}`, "limited to the namespaces [red, green]"],
      ["/audit?namespace=default", "limited to the namespaces [red, green]"],
      ["/audit?kind=Secret", "a viewer may not read Secrets or Credentials"],
    ] as const) {
      await page.goto(new URL(address, page.url()).href);
      await page.getByText(message).waitFor();
    }
  });
});
