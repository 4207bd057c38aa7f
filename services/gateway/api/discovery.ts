import { packageVersion } from "../../lib/system/index.js";
import { isAlias, rootOf, SERVED_KINDS } from "./paths.js";
import { SUBRESOURCES } from "./subresources.js";

/** The release of Kubernetes whose API this one follows. */
const KUBERNETES = { major: "1", minor: "34" };

/** Stadion has none of these, and clients that list them stop at a 404. */
export const ALWAYS_EMPTY = [
  { apiVersion: "v1", plural: "pods", kind: "Pod" },
  { apiVersion: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions", kind: "CustomResourceDefinition" },
];

export const API_VERSIONS = [...new Set(SERVED_KINDS.map(({ apiVersion }) => apiVersion))];

function resourceList(groupVersion: string): object {
  const resources = SERVED_KINDS.filter(({ apiVersion }) => apiVersion === groupVersion).flatMap((served): object[] => {
    const { plural, singular, namespaced, kind, verbs, shortNames } = served;
    const subresources = Object.entries(SUBRESOURCES).filter(
      ([, { kinds }]) => kinds.includes(kind) && !isAlias(served),
    );
    return [
      { name: plural, singularName: singular, namespaced, kind, verbs, shortNames },
      ...subresources.map(([name, subresource]) => ({
        name: `${plural}/${name}`,
        singularName: "",
        namespaced,
        ...(name === "scale" ? { group: "autoscaling", version: "v1", kind: "Scale" } : { kind }),
        verbs: subresource.verbs,
      })),
    ];
  });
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
