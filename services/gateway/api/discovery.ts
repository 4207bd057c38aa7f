import { packageVersion } from "../../lib/system/index.js";
import { isAlias, rootOf, SERVED_KINDS } from "./paths.js";
import { REVIEWS } from "./reviews.js";
import { subresourcesOf } from "./subresources.js";
import { shownKindOf } from "./views/view.js";

/** The release of Kubernetes whose API this one follows. */
const KUBERNETES = { major: "1", minor: "34" };

/** What `kubectl get all` lists. */
const WORKLOADS = ["Fleet", "GameServerSet", "GameServer", "FleetAutoscaler"];

const API_VERSIONS = [...new Set([...SERVED_KINDS, ...REVIEWS].map(({ apiVersion }) => apiVersion))];

function resourceList(groupVersion: string): object {
  const resources = SERVED_KINDS.filter(({ apiVersion }) => apiVersion === groupVersion).flatMap((served): object[] => {
    const { plural, singular, namespaced, verbs, shortNames } = served;
    const kind = shownKindOf(served);
    const subresources = !served.view && isAlias(served) ? [] : Object.entries(subresourcesOf(served));
    const categories = WORKLOADS.includes(served.kind) ? ["all"] : undefined;
    return [
      { name: plural, singularName: singular, namespaced, kind, verbs, shortNames, categories },
      ...subresources.map(([name, subresource]) => ({
        name: `${plural}/${name}`,
        singularName: "",
        namespaced,
        ...(subresource.type ?? { kind }),
        verbs: subresource.verbs,
      })),
    ];
  });
  for (const { plural, kind } of REVIEWS.filter(({ apiVersion }) => apiVersion === groupVersion))
    resources.push({ name: plural, singularName: kind.toLowerCase(), namespaced: false, kind, verbs: ["create"] });
  return { kind: "APIResourceList", apiVersion: "v1", groupVersion, resources };
}

// kubectl takes the first group that has a name, and Stadion's own must come before an alias.
const groups = API_VERSIONS.filter((apiVersion) => apiVersion.includes("/")).map((groupVersion) => {
  const [name = "", version] = groupVersion.split("/");
  return { name, versions: [{ groupVersion, version }], preferredVersion: { groupVersion, version } };
});

export function versionInfo(): { major: string; minor: string; gitVersion: string; platform: string } {
  const gitVersion = `v${KUBERNETES.major}.${KUBERNETES.minor}.0+stadion.${packageVersion}`;
  return { ...KUBERNETES, gitVersion, platform: `${process.platform}/${process.arch}` };
}

export function discoveryDocument(path: string): object | undefined {
  if (path === "/version") return versionInfo();
  if (path === "/api") return { kind: "APIVersions", versions: ["v1"], serverAddressByClientCIDRs: [] };
  if (path === "/apis") return { kind: "APIGroupList", apiVersion: "v1", groups };
  const group = groups.find(({ name }) => path === `/apis/${name}`);
  if (group) return { kind: "APIGroup", apiVersion: "v1", ...group };
  const groupVersion = API_VERSIONS.find((apiVersion) => rootOf(apiVersion) === path);
  return groupVersion === undefined ? undefined : resourceList(groupVersion);
}
