import { randomUUID } from "node:crypto";
import type { Page } from "playwright-core";
import { hashToken } from "../../services/lib/pki/index.js";
import type { Dev } from "./dev.js";

/** A link that signs in with a new credential. */
export async function signInLink(dev: Dev, spec: { role: string; namespaces?: string[] }): Promise<string> {
  const token = randomUUID();
  const credential = {
    apiVersion: "stadion.dev/v1alpha1",
    kind: "Credential",
    metadata: { name: `c${hashToken(token).slice(0, 8)}` },
  };
  await dev.apply({ ...credential, spec: { ...spec, tokenSha256: hashToken(token) } });
  return `${dev.endpoints.http}/?token=${token}`;
}

/** By how many pixels the page, or a table in it, would have to be scrolled sideways in a window this wide. */
export async function overflowAt(page: Page, width: number): Promise<number> {
  const before = page.viewportSize()!;
  await page.setViewportSize({ width, height: 800 });
  const overflows = await page
    .locator("html, .table, .card, .scroll")
    .evaluateAll((all) => all.map((each) => each.scrollWidth - each.clientWidth));
  await page.setViewportSize(before);
  return Math.max(...overflows);
}
