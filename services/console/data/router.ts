import { Signal } from "./signal.js";

export const address = new Signal(new URL(location.href));

const noteAddress = (): void => address.set(new URL(location.href));

/** What a page shows lives in its address, so that a link shows the same to somebody else. */
export function setQuery(changes: Record<string, string | number | undefined>): void {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, String(value));
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  noteAddress();
}

export function useQuery(name: string): string {
  return address.use().searchParams.get(name) ?? "";
}

/** As a link would: the browser's Back returns from it. */
export function goTo(href: string): void {
  history.replaceState({ top: scrollY }, "");
  history.pushState(null, "", href);
  noteAddress();
}

/** How many rows the address says to skip. What is no such number counts as none, and the pager says so. */
export function useOffset(): number {
  const text = useQuery("offset");
  return /^\d{1,15}$/.test(text) ? Number(text) : 0;
}

/** After Back, the browser gives up on the reader's place before the page has its data. Gives what stops the wait. */
export function returnToPlace(): () => void {
  const { top = 0 } = (history.state ?? {}) as { top?: number };
  const observer = new ResizeObserver(() => {
    if (document.documentElement.scrollHeight - innerHeight < Math.floor(top)) return;
    observer.disconnect();
    if (scrollY === 0) scrollTo(0, top);
  });
  if (top > 0) observer.observe(document.body);
  return () => observer.disconnect();
}

export function followLinks(): void {
  addEventListener("popstate", noteAddress);
  document.addEventListener("click", (event) => {
    const href = (event.target as Element).closest("a:not([download])")?.getAttribute("href");
    const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (!href?.startsWith("/") || opensElsewhere) return;
    event.preventDefault();
    goTo(href);
    scrollTo(0, 0);
  });
}
