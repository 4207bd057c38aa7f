import type { Browser, BrowserContext, Locator, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { launchChromium } from "./browser.js";

const WAIT_MS = 60_000;

/** Laying out a chart is most of what a page costs. With this, the page waits for its layout for ever. */
export const NO_CHART = { hasChart: false };

/** One Chromium for a file. A test fails if a page of its throws, breaks its content policy or calls another host. */
export function useBrowser() {
  let browser: Browser | undefined;
  const contexts: BrowserContext[] = [];
  const faults: string[] = [];
  beforeAll(async () => void (browser = await launchChromium()));
  afterEach(async () => {
    await Promise.all(contexts.splice(0).map((context) => context.close()));
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => browser?.close());

  /** Opens a path of the console in a fresh profile. `link` is a sign-in link, or a bare address for a stranger. */
  return async function open(link: string, path = "/", { hasChart = true } = {}): Promise<Page> {
    const url = new URL(path, link);
    for (const [name, value] of new URL(link).searchParams) url.searchParams.set(name, value);
    const context = await browser!.newContext({ viewport: { width: 1440, height: 900 }, ignoreHTTPSErrors: true });
    contexts.push(context);
    context.setDefaultTimeout(WAIT_MS);
    context.on("weberror", (error) => faults.push(String(error.error())));
    context.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    context.on(
      "request",
      (request) => request.url().startsWith(url.origin) || faults.push(`asked for ${request.url()}`),
    );
    return openWindow(context, url.href, { hasChart });
  };
}

export async function openWindow(context: BrowserContext, url: string, { hasChart = true } = {}): Promise<Page> {
  const page = await context.newPage();
  if (!hasChart) await page.addInitScript("window.Worker = class { postMessage() {} }");
  await page.goto(url);
  return page;
}

/** Waits until the actor is shown in this innermost state, and gives every state that is lit, outermost first. */
export async function untilLit(page: Page, state: string): Promise<(string | null)[]> {
  await page.locator(`[data-state="${state}"][data-active]`).waitFor();
  return page.locator("[data-active]").evaluateAll((all) => all.map((each) => each.getAttribute("data-state")));
}

export function button(page: Page, name: string): Locator {
  return page.getByRole("button", { name, exact: true });
}

export function region(page: Page, name: string): Locator {
  return page.getByRole("region", { name, exact: true });
}

/** Waits until a fleet's page counts this many servers in a state. */
export function untilCounted(page: Page, state: string, count: number): Promise<void> {
  return page.locator(`[data-state="${state}"][data-count="${count}"]`).waitFor();
}

export function untilLive(page: Page): Promise<void> {
  return page.getByRole("banner").getByText("Live", { exact: true }).waitFor();
}
