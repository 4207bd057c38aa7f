import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { ASSETS_ROOT, type Session } from "../../../protocol/console.js";
import { outage, send, session } from "../data/api.js";
import { formatTime } from "../data/format.js";

const SECTIONS = [
  { label: "Fleets", href: "/", roots: ["", "fleets"] },
  { label: "Matches", href: "/matches", roots: ["matches"] },
  { label: "Actors", href: "/actors", roots: ["actors"] },
  { label: "Cluster", href: "/cluster", roots: ["cluster"] },
  { label: "Usage", href: "/usage", roots: ["usage"] },
  { label: "Audit", href: "/audit", roots: ["audit"] },
];
const THEME_KEY = "stadion-theme";

/** Without a stored choice, the system's setting holds. */
export function applyTheme(): void {
  document.documentElement.dataset["theme"] = localStorage.getItem(THEME_KEY) ?? "system";
}

function ThemeChoice(): VNode {
  const [theme, setTheme] = useState(document.documentElement.dataset["theme"]);
  function choose(chosen: string): void {
    localStorage.setItem(THEME_KEY, chosen);
    applyTheme();
    setTheme(chosen);
  }
  return (
    <select aria-label="Theme" value={theme} onChange={({ currentTarget }) => choose(currentTarget.value)}>
      <option value="system">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

export function TopBar({ root, signedIn }: { root: string; signedIn: Session }): VNode {
  const trouble = outage.use();
  const signOut = (): void =>
    void send("DELETE", "/session").then(
      () => session.set(null),
      () => {},
    );
  return (
    <div class="top">
      <header>
        <a class="skip" href="#main">
          Skip to the content
        </a>
        <a class="brand" href="/" title={`Version ${signedIn.version}`}>
          <img src={`${ASSETS_ROOT}/icon.svg`} alt="" width={24} height={24} /> Stadion
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map(({ label, href, roots }) => (
            <a href={href} aria-current={roots.includes(root) ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <span class="muted">
          {signedIn.name === signedIn.role ? signedIn.name : `${signedIn.name} (${signedIn.role})`}
        </span>
        <ThemeChoice />
        <button onClick={signOut}>Sign out</button>
      </header>
      {trouble && (
        <p class="outage" role="alert">
          <b>Disconnected</b> since {formatTime(trouble.since)}: {trouble.cause}. What you see may be old. Trying again…
        </p>
      )}
    </div>
  );
}
