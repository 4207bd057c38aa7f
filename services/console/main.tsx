import { render, type VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Session } from "../../protocol/console.js";
import { isClusterWide, kindNamed } from "./data/addresses.js";
import { session, usePoll } from "./data/api.js";
import { address, followLinks, returnToPlace } from "./data/router.js";
import { ActorPage } from "./pages/actor.js";
import { ActorsPage } from "./pages/actors.js";
import { AuditPage } from "./pages/audit.js";
import { ClusterPage } from "./pages/cluster.js";
import { FleetPage } from "./pages/fleet.js";
import { MatchPage } from "./pages/match.js";
import { MatchesPage } from "./pages/matches.js";
import { OverviewPage } from "./pages/overview.js";
import { RegionsPage } from "./pages/regions.js";
import { SignInPage } from "./pages/sign-in.js";
import { UsagePage } from "./pages/usage.js";
import { Empty, Pending } from "./parts/basics.js";
import { applyTheme, TopBar } from "./parts/top-bar.js";

function segmentsOf(path: string): string[] {
  try {
    return path.split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [path];
  }
}

function pageAt([root, ...rest]: string[]): VNode {
  const [first = "", second = "", third] = rest;
  const kind = kindNamed(first);
  if (root === undefined || (root === "fleets" && rest.length === 0)) return <OverviewPage />;
  if (root === "cluster") return <ClusterPage />;
  if (root === "fleets" && rest.length === 2) return <FleetPage namespace={first} name={second} />;
  if (root === "matches" && rest.length === 0) return <MatchesPage />;
  if (root === "matches" && rest.length === 2) return <MatchPage namespace={first} name={second} />;
  if (root === "audit" && rest.length === 0) return <AuditPage />;
  if (root === "usage" && ["", "servers"].includes(rest.join("/"))) return <UsagePage isOfServers={first !== ""} />;
  if (root === "regions" && rest.length === 0) return <RegionsPage />;
  if (root === "actors" && rest.length === 0) return <ActorsPage />;
  if (root === "actors" && kind && second) {
    if (isClusterWide(kind)) return <ActorPage actor={{ kind, namespace: "", name: third ?? second }} />;
    if (third) return <ActorPage actor={{ kind, namespace: second, name: third }} />;
  }
  return (
    <Empty>
      There is no such page. <a href="/actors">Find an actor</a>.
    </Empty>
  );
}

function App(): VNode {
  const signedIn = session.use();
  const { pathname } = address.use();
  const { data, error } = usePoll<Session>(signedIn === undefined ? "/session" : undefined);
  useEffect(() => data && session.set(data), [data]);
  useEffect(returnToPlace, [pathname]);
  if (signedIn === null) return <SignInPage />;
  if (signedIn === undefined) return <Pending error={error} />;
  const segments = segmentsOf(pathname);
  return (
    <>
      <TopBar root={segments[0] ?? ""} signedIn={signedIn} />
      <main id="main" key={pathname} tabindex={-1}>
        {pageAt(segments)}
      </main>
    </>
  );
}

applyTheme();
followLinks();
render(<App />, document.getElementById("app") as HTMLElement);
