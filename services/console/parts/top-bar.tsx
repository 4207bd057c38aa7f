import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { ASSETS_ROOT, type Session } from "../../../protocol/console.js";
import { messageOf } from "../../../protocol/errors.js";
import { send, session, sessionEnd } from "../data/api.js";
import { formatMoment, sentence } from "../data/format.js";
import { liveness, usePulse } from "../data/liveness.js";

const SECTIONS = [
  { label: "Fleets", href: "/", roots: ["", "fleets"] },
  { label: "Matches", href: "/matches", roots: ["matches"] },
  { label: "Actors", href: "/actors", roots: ["actors"] },
  { label: "Cluster", href: "/cluster", roots: ["cluster"] },
  { label: "Regions", href: "/regions", roots: ["regions"] },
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
  usePulse();
  const { isLive, cause, seenAt } = liveness.use();
  const [signOutProblem, setSignOutProblem] = useState<string>();

  function signOut(): void {
    setSignOutProblem(undefined);
    send("DELETE", "/session").then(
      () => {
        sessionEnd.set(undefined);
        session.set(null);
      },
      (error: unknown) => setSignOutProblem(messageOf(error)),
    );
  }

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
        <span class={`pulse tone-${isLive ? "good" : cause ? "bad" : "quiet"}`}>
          {isLive ? "Live" : cause ? "Not live" : "Checking…"}
        </span>
        <span class="muted who">
          {signedIn.name === signedIn.role ? signedIn.name : `${signedIn.name} (${signedIn.role})`}
        </span>
        <ThemeChoice />
        <button onClick={signOut}>Sign out</button>
      </header>
      {cause && (
        <p class="outage" role="alert">
          <b>Not live.</b> {sentence(cause)}.{" "}
          {seenAt ? (
            <>
              The last live data is from <time>{formatMoment(seenAt)}</time>.
            </>
          ) : (
            "What you see may be old."
          )}
        </p>
      )}
      {signOutProblem && (
        <p class="sign-out-problem" role="alert">
          <b>You are still signed in:</b> {signOutProblem}. Try again, or quit the browser, which ends the session.{" "}
          <button onClick={() => setSignOutProblem(undefined)}>Dismiss</button>
        </p>
      )}
    </div>
  );
}
